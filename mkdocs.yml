site_name: napari-pupil
theme:
  name: readthedocs
  highlightjs: false
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
nav:
  - Getting started: index.md
  - Guides:
      - analysing.md
      - correcting.md
      - annotating.md
      - importing.md
      - scoring.md
      - infrared.md
      - studies.md
      - sharing.md
      - validating.md
      - training.md
  - Reference:
      - methods.md
      - models.md
      - files.md
      - video.md
      - commands.md
      - python.md
      - reference.md
      - benchmarks.md
  - The code:
      - architecture.md
      - extending.md
      - contributing.md
