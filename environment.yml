# All that builds and runs esr, with no need for root. See docs/install.md.
name: esr
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake >=3.22
  - make
  - cereal
  - cli11
  - eigen
  - fmt
  - hdf5 >=1.12.1
  - libboost-devel
  - libboost-mpi
  - libhwy
  - nlohmann_json
  - openmpi
  - zlib
