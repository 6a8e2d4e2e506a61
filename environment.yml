# From the checkout: conda env create -f environment.yml && conda activate pointpost
# conda supplies only Python. pip installs the rest, since conda's PyMC can lag behind.
name: pointpost
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .
