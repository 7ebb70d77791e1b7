- id: dataform-catalog-check
  name: dataform-catalog check
  description: Finds SQL that is certain to fail in a Dataform project.
  entry: dataform-catalog check
  language: python
  # A change in one file can break another, so the project is checked whole.
  pass_filenames: false
  # So can deleting a file, which pre-commit matches against no pattern.
  always_run: true
