site_name: condist
site_description: The whole distribution of Y given X, from one fit
theme: readthedocs

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: google
            show_root_heading: true
            show_source: false

validation:
  omitted_files: warn
  anchors: warn

nav:
  - index.md
  - install.md
  - input.md
  - functions.md
  - rates.md
  - cpp.md
