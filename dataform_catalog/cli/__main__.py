from dataform_catalog.cli import main

main(prog_name="dataform-catalog")
