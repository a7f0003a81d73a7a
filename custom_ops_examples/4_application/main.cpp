// Exports one program at two opsets on two threads, into memory, and runs both results in onnxruntime.
#include <onnxruntime_cxx_api.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <future>
#include <opweave/opweave.hpp>
#include <opweave/render.hpp>

namespace {

std::vector<float> export_and_run(const opweave::Catalog& catalog, const Ort::Env& runtime, const char* program,
                                  int opset) {
  const opweave::Exporter exporter(catalog, {.opset = opset});
  std::vector<std::byte> model;
  const opweave::Report report = exporter.run(program, &model);
  if (!report.ok()) throw std::runtime_error(opweave::to_text(report));

  std::array<float, 8> x{-2, -1, -0.5, 0, 0.5, 1, 2, 3};
  const std::array<std::int64_t, 2> shape{1, 8};
  const Ort::MemoryInfo memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  const Ort::Value input = Ort::Value::CreateTensor(memory, x.data(), x.size(), shape.data(), shape.size());
  const char* input_name = report.inputs.at(0).name.c_str();
  const char* output_name = report.outputs.at(0).name.c_str();
  Ort::Session session(runtime, model.data(), model.size(), {});
  const std::vector<Ort::Value> outputs = session.Run({}, &input_name, &input, 1, &output_name, 1);
  const auto* y = outputs.at(0).GetTensorData<float>();
  return {y, y + outputs.at(0).GetTensorTypeAndShapeInfo().GetElementCount()};
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 2) throw std::runtime_error("usage: application MODEL.pt2\n");
    const opweave::Catalog catalog = opweave::Catalog::discover();
    const Ort::Env runtime(ORT_LOGGING_LEVEL_ERROR);
    const auto start = [&](int opset) {
      return std::async(std::launch::async, export_and_run, std::cref(catalog), std::cref(runtime), argv[1], opset);
    };
    auto first = start(11);
    auto second = start(20);
    const std::vector<float> low = first.get();
    const std::vector<float> high = second.get();
    for (std::size_t i = 0; i < low.size(); ++i) {
      if (std::abs(low[i] - high.at(i)) > 1e-5F) throw std::runtime_error("the two models differ\n");
    }
    std::printf("opsets 11 and 20 agree on %zu values\n", low.size());
    return 0;
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
