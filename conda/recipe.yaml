# The program and the Python package, from conda-forge's libraries. See docs/install.md.
package:
  name: esr
  version: 0.1.0

source:
  path: ..

build:
  number: 0
  script:
    # pip builds the libraries and the module. The same folder then adds the program, so nothing is built twice.
    - export CMAKE_BUILD_PARALLEL_LEVEL=${CPU_COUNT}
    - export CMAKE_ARGS="${CMAKE_ARGS} -DESR_PROGRAM=ON"
    - ${PYTHON} -m pip install --no-build-isolation --no-deps .
    - cmake --install build-python/temp.* --prefix ${PREFIX} --strip

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ compiler('cxx') }}
    - ${{ stdlib('c') }}
    - cmake >=3.22
    - make
  host:
    - cereal
    - cli11
    - eigen
    - fmt
    - hdf5 >=1.12.1 nompi_*
    # Only so that the HDF5 is one beside which users can install h5py.
    - h5py
    - libboost-devel
    - libboost-mpi
    - libhwy
    - nlohmann_json
    - openmpi
    - pip
    - pybind11
    - python >=3.11
    - setuptools
    - wheel
    - zlib
  run:
    - libboost-mpi
    - matplotlib-base
    - numpy
    - pandas
    - python
    - xarray

tests:
  - script:
      - export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
      - cp ${PREFIX}/share/esr/examples/demo.* .
      - mpirun --oversubscribe -n 2 esr cv -s demo.fasta -t demo.treefile -m LG+G4 -o program.h5 --totals
      - >
        python -c "import esr;
        ours = esr.cross_validate('demo.fasta', 'demo.treefile', 'LG+G4').predictions();
        assert ours.notnull().all() and ours.equals(esr.open('program.h5').predictions())"

about:
  license: MIT
  license_file: LICENSE
  summary: Extant and ancestral sequence reconstruction
