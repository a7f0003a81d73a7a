# The unit tests link these too.
add_library(quantize_kernels STATIC kernels/kernels.cpp)
target_compile_features(quantize_kernels PUBLIC cxx_std_20)
# A fused multiply-add rounds once, so with it the bytes would depend on the processor.
target_compile_options(quantize_kernels PRIVATE -O3 -ffp-contract=off -fno-trapping-math)

opweave_add_builtin(quantize)
target_link_libraries(quantize PRIVATE quantize_kernels)
