opweave_add_builtin(quantize)
# A fused multiply-add rounds once, so with it the bytes would depend on the processor.
set_source_files_properties(kernels.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off;-fno-trapping-math")
