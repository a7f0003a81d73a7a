#include "ir/torch/verify.hpp"

#include <algorithm>

#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

class ProgramVerifier {
 public:
  explicit ProgramVerifier(const Program& program)
      : program_(program), states_(program.values.size()), entered_(program.blocks.size()) {}

  void run() {
    std::vector<SourceId> defined;
    for (const ProgramInput& input : program_.inputs) define(input.value, defined);
    nodes(program_.blocks.front(), defined);
    // --cut may name a value within a block such as torch.no_grad(), which `functionalize` then inlines.
    std::ranges::replace(states_, State::gone, State::visible);
    for (const ProgramOutput& output : program_.outputs) use(output.value);
    for (const Update& update : program_.updates) use(update.value);
  }

 private:
  enum class State : std::uint8_t { unborn, visible, gone };

  void define(SourceId id, std::vector<SourceId>& defined) {
    if (states_[id] != State::unborn || program_.values[id].data) {
      throw PluginError(cat("the value '", program_.values[id].name, "' is defined twice"));
    }
    states_[id] = State::visible;
    defined.push_back(id);
  }

  void use(const Datum& datum) {
    for_each_leaf(datum, [&](const Datum& leaf) {
      if (leaf.kind == OPW_BLOCK) enter(id_of(leaf));
      if (leaf.kind == OPW_SOURCE && states_[id_of(leaf)] != State::visible && !program_.values[id_of(leaf)].data) {
        throw PluginError(cat("the value '", program_.values[id_of(leaf)].name, "' is used where it is not defined"));
      }
    });
  }

  void enter(std::size_t index) {
    if (entered_[index] || ++depth_ > deepest_block)
      throw PluginError("a subgraph is used twice, or nested too deeply");
    entered_[index] = true;
    const Block& block = program_.blocks[index];
    std::vector<SourceId> defined;
    for (const SourceId id : block.inputs) define(id, defined);
    nodes(block, defined);
    for (const Datum& output : block.outputs) use(output);
    for (const SourceId id : defined) states_[id] = State::gone;
    --depth_;
  }

  void nodes(const Block& block, std::vector<SourceId>& defined) {
    for (const SourceNode& node : block.nodes) {
      for (const Argument& argument : node.arguments) use(argument.value);
      for (const Datum& result : node.results) for_each_source(result, [&](SourceId id) { define(id, defined); });
    }
  }

  const Program& program_;
  std::vector<State> states_;
  std::vector<bool> entered_;
  std::size_t depth_ = 0;
};

}  // namespace

void verify_graph(const Program& program) { ProgramVerifier(program).run(); }

}  // namespace opweave::impl
