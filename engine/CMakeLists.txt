esr_library(core core PUBLIC esr_models cereal::cereal)
