// onnxruntime's kernel for example.signal::RunningMedian.
#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <vector>

namespace {

struct Kernel {
  std::int64_t radius;

  void Compute(OrtKernelContext* raw) const {
    const Ort::KernelContext context(raw);
    const Ort::ConstValue input = context.GetInput(0);
    const std::vector<std::int64_t> shape = input.GetTensorTypeAndShapeInfo().GetShape();
    const auto count = static_cast<std::int64_t>(input.GetTensorTypeAndShapeInfo().GetElementCount());
    const auto* x = input.GetTensorData<float>();
    auto* y = context.GetOutput(0, shape).GetTensorMutableData<float>();

    std::vector<float> window;
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t first = i - (i % shape.back());
      window.clear();
      for (std::int64_t j = i - radius; j <= i + radius; ++j)
        window.push_back(x[std::clamp(j, first, first + shape.back() - 1)]);
      std::ranges::nth_element(window, window.begin() + radius);
      y[i] = window[static_cast<std::size_t>(radius)];
    }
  }
};

// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): that is how the base class finds them
struct RunningMedian : Ort::CustomOpBase<RunningMedian, Kernel> {
  static void* CreateKernel(const OrtApi& /*api*/, const OrtKernelInfo* info) {
    return new Kernel{Ort::ConstKernelInfo(info).GetAttribute<std::int64_t>("radius")};
  }
  static const char* GetName() { return "RunningMedian"; }
  static std::size_t GetInputTypeCount() { return 1; }
  static std::size_t GetOutputTypeCount() { return 1; }
  static ONNXTensorElementDataType GetInputType(std::size_t /*index*/) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; }
  static ONNXTensorElementDataType GetOutputType(std::size_t /*index*/) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; }
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

}  // namespace

extern "C" OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  const OrtApi* api = base->GetApi(ORT_API_VERSION);
  if (api == nullptr)
    return base->GetApi(1)->CreateStatus(ORT_FAIL, "this onnxruntime is older than the kernel's headers");
  Ort::InitApi(api);
  // onnxruntime keeps pointers to both for as long as the library is loaded.
  static const RunningMedian op;
  static const Ort::CustomOpDomain domain = [] {
    Ort::CustomOpDomain own("example.signal");
    own.Add(&op);
    return own;
  }();
  return api->AddCustomOpDomain(options, domain);
}
