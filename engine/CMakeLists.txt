esr_library(core core PUBLIC esr_models cereal::cereal)
esr_library(numeric numeric PUBLIC esr_core PRIVATE Eigen3::Eigen)
esr_library(likelihood likelihood PUBLIC esr_core PRIVATE hwy::hwy)
esr_library(parsimony parsimony PUBLIC esr_core)
esr_library(simulate simulate PUBLIC esr_core)
esr_library(fit fit PUBLIC esr_likelihood esr_numeric)
esr_library(reconstruct reconstruct PUBLIC esr_fit)
esr_library(search search PUBLIC esr_reconstruct PRIVATE hwy::hwy)
esr_library(studies studies PUBLIC esr_search esr_parsimony esr_simulate PRIVATE Boost::headers)

if(ESR_SANITIZE)
    # Unless their arrays of vectors are unrolled into registers, the kernels run some 70 times slower. Their
    # reads and writes of the heap are still checked.
    file(GLOB_RECURSE kernels CONFIGURE_DEPENDS *kernel.cpp)
    set(unrolled -O3 -fno-sanitize=undefined --param=asan-stack=0 -fno-sanitize-address-use-after-scope)
    set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS "${unrolled}")
endif()
