load_from:
  - python_module:
      module_name: dataform_catalog.definitions
      working_directory: .
