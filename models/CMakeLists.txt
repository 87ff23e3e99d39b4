esr_library(models . PRIVATE Eigen3::Eigen Boost::headers)
