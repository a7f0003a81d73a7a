#include "ir/torch/program.hpp"

#include <charconv>
#include <ranges>

namespace opweave::impl {
namespace {

class Liveness {
 public:
  Liveness(const Program& program, const std::function<bool(const SourceNode&)>& has_effects)
      : program_(program), has_effects_(has_effects), live_(program.values.size()) {}

  std::vector<bool> run() && {
    for (const ProgramOutput& output : program_.outputs) need(output.value);
    for (const Update& update : program_.updates) need(update.value);
    walk(program_.blocks.front());
    return std::move(live_);
  }

 private:
  void need(const Datum& datum) {
    for_each_leaf(datum, [&](const Datum& leaf) {
      if (leaf.kind == OPW_SOURCE) live_[id_of(leaf)] = true;
      if (leaf.kind == OPW_BLOCK) walk(program_.blocks[id_of(leaf)]);
    });
  }

  void walk(const Block& block) {
    for (const Datum& output : block.outputs) need(output);
    for (const SourceNode& node : std::views::reverse(block.nodes)) {
      bool needed = false;
      for (const Datum& result : node.results) for_each_source(result, [&](SourceId id) { needed |= live_[id]; });
      if (!needed && !(has_effects_ && has_effects_(node))) continue;
      for (const Argument& argument : node.arguments) need(argument.value);
    }
  }

  const Program& program_;
  const std::function<bool(const SourceNode&)>& has_effects_;
  std::vector<bool> live_;
};

}  // namespace

Location SourceNode::location() const {
  Location where{std::string(name), std::string(meta("module")), std::string(meta("file")), 0,
                 std::string(meta("code"))};
  const Datum line = find(metadata, "line");
  if (line.kind == OPW_INT) where.line = static_cast<int>(line.as.i);
  std::from_chars(text_of(line).begin(), text_of(line).end(), where.line);
  return where;
}

std::vector<bool> live_values(const Program& program, const std::function<bool(const SourceNode&)>& has_effects) {
  return Liveness(program, has_effects).run();
}

}  // namespace opweave::impl
