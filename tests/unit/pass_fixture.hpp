// Runs a pass on a graph's text, and gives the text of the result.
#pragma once

#include <gtest/gtest.h>

#include "core/plugins/discovery.hpp"
#include "exporter/passes/pipeline.hpp"
#include "ir/onnx/print.hpp"
#include "ir/onnx/verify.hpp"
#include "ir/torch/print.hpp"
#include "ir/torch/verify.hpp"
#include "support/text.hpp"
#include "tests/unit/text/graphs.hpp"

namespace opweave::impl {

inline const Plugins& built_in_plugins() {
  static const FoundPlugins found = [] {
    FoundPlugins folder;
    folder.scan(OPWEAVE_PLUGIN_DIR);
    return folder;
  }();
  return found.plugins;
}

/// Without comments, indentation and empty lines, which no pass is about.
inline std::string bare(std::string_view graph) {
  std::string lines;
  for (const std::string_view line : split(graph, "\n")) {
    if (const std::string_view code = trim(line.substr(0, line.find('#'))); !code.empty()) lines += cat(code, '\n');
  }
  return lines;
}

class PassTest : public testing::Test {
 protected:
  template <class Ir>
  using Run = bool (*)(Ir&, PassContext&);

  std::string after(Run<Program> pass, std::string_view graph) {
    Program program = text::parse_program(graph);
    return run({pass}, program, Registry(built_in_plugins(), {}, {}).last_opset());
  }

  /// A pass that leaves dead nodes is followed by `then`.
  std::string after(Run<Model> pass, std::string_view graph, Run<Model> then = nullptr) {
    const std::unique_ptr<Model> model = text::parse_model(graph);
    return run({pass, then}, *model, model->opsets.at(""));
  }

  Config config{.profile = "onnx"};
  std::vector<Problem> problems;

 private:
  template <class Ir>
  std::string run(const std::vector<Run<Ir>>& passes, Ir& ir, int opset) {
    const Registry registry(built_in_plugins(), {}, config);
    const Target target(opset, load_profile(config, {}));
    const Callbacks callbacks;
    PassContext cx{config, registry, target, problems, callbacks};
    for (const Run<Ir> pass : passes) {
      const std::string before = graph_text(ir);
      if (pass != nullptr && !pass(ir, cx)) {
        EXPECT_EQ(graph_text(ir), before) << "the pass says that it changed nothing";
      }
      verify_graph(ir);
    }
    return bare(graph_text(ir));
  }
};

}  // namespace opweave::impl
