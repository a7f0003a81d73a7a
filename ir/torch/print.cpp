#include "ir/torch/print.hpp"

#include <filesystem>

#include "ir/listing/listing.hpp"
#include "ir/torch/format.hpp"
#include "ir/torch/weights.hpp"
#include "support/escape.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

class ProgramPrinter {
 public:
  explicit ProgramPrinter(const Program& program) : program_(program) {}

  std::string print() {
    std::vector<std::string> inputs;
    for (const ProgramInput& input : program_.inputs) {
      names_.name(input.value, input.name);
      inputs.push_back(definition(source_datum(input.value)));
    }
    std::string text = cat("torch (", join(inputs, ", "), ")\n", assumptions());
    for (const SourceNode& node : program_.blocks.front().nodes) text += statement(node, 1);
    for (const Update& update : program_.updates) {
      text += statement(SourceNode{{"update", {{{}, source_datum(update.target)}, {{}, update.value}}}}, 1);
    }
    std::vector<Argument> outputs;
    for (const ProgramOutput& output : program_.outputs) outputs.push_back({output.name, output.value});
    return text + returning(outputs, 1);
  }

 private:
  [[nodiscard]] std::string assumptions() const {
    std::string text;
    for (const Range& range : program_.assumptions.ranges) {
      text += listing_line(1, cat("assume(", printable(range.symbol.text()), ", min=", range.lowest,
                                  range.highest < unbounded ? cat(", max=", range.highest) : "",
                                  range.example ? cat(", example=", *range.example) : "", ')'));
    }
    for (const Guard& guard : program_.assumptions.guards)
      text += listing_line(1, cat("assume('", printable(guard.text), "')"));
    const auto require = [&](const Condition& condition) {
      text += listing_line(1, cat("require('", printable(condition.text), "')"));
    };
    for (const Condition& condition : program_.conditions) require(condition);
    for (const EqualSize& equal : program_.equal_sizes) require(equal.condition);
    return text;
  }

  /// A value with its type, a list of those, or None.
  std::string definition(const Datum& result) {
    return format_datum(
        result,
        [&](const Datum& value) {
          const SourceValue& source = program_.values[id_of(value)];
          return cat(names_.name(id_of(value), source.name), ": ", printable(format_type(source.type)));
        },
        Extent::whole);
  }

  /// A weight stands before its first use.
  std::string new_weights(const std::vector<Argument>& arguments, int depth) {
    std::string text;
    for (const Argument& argument : arguments) {
      for_each_source(argument.value, [&](SourceId id) {
        const TensorPtr& data = program_.values[id].data;
        if (!data || names_.has_name(id)) return;
        const std::string elements =
            is_declared_weight(program_.values[id]) ? "weight(...)" : listing_tensor(*data, true);
        text += listing_line(depth, cat(definition(source_datum(id)), " = ", elements));
      });
    }
    return text;
  }

  std::string use(const Datum& handle, int depth) {
    if (handle.kind == OPW_SOURCE) return names_.name(id_of(handle), program_.values[id_of(handle)].name);
    if (handle.kind == OPW_SIZE) return printable(cat("SymInt(", size_of(handle, *program_.symbols).text(), ')'));
    if (handle.kind != OPW_BLOCK) return "?";
    const Block& block = program_.blocks[id_of(handle)];
    std::vector<std::string> inputs;
    for (const SourceId id : block.inputs) inputs.push_back(definition(source_datum(id)));
    std::string lines;
    for (const SourceNode& node : block.nodes) lines += statement(node, depth + 1);
    std::vector<Argument> outputs;
    for (const Datum& output : block.outputs) outputs.push_back({{}, output});
    return listing_block(depth, join(inputs, ", "), lines + returning(outputs, depth + 1));
  }

  std::string uses(const std::vector<Argument>& arguments, int depth) {
    std::vector<std::string> parts;
    for (const auto& [name, value] : arguments) {
      parts.push_back(cat(printable(name), name.empty() ? "" : "=",
                          format_datum(value, [&](const Datum& handle) { return use(handle, depth); }, Extent::whole)));
    }
    return join(parts, ", ");
  }

  std::string returning(const std::vector<Argument>& outputs, int depth) {
    const std::string weights = new_weights(outputs, depth);
    return weights + listing_line(depth, "return " + uses(outputs, depth));
  }

  std::string statement(const SourceNode& node, int depth) {
    std::string text = new_weights(node.arguments, depth);
    for (const Fusion& fusion : node.fusions) text += new_weights(fusion.call.arguments, depth);
    std::vector<std::string> results;
    for (const Datum& result : node.results) results.push_back(definition(result));
    const Location location = node.location();
    std::vector<std::string> comment{location.module_path};
    if (!location.file.empty())
      comment.push_back(cat(std::filesystem::path(location.file).filename().string(), ':', location.line));
    std::erase(comment, "");
    const auto call_text = [&](const Call& call) {
      return cat(printable(call.op), '(', uses(call.arguments, depth), ')');
    };
    text += listing_line(depth, cat(join(results, ", "), results.empty() ? "" : " = ", call_text(node)),
                         join(comment, ", "));
    for (const Fusion& fusion : node.fusions) text += listing_line(depth + 1, "or " + call_text(fusion.call));
    return text;
  }

  const Program& program_;
  Listing names_;
};

}  // namespace

std::string graph_text(const Program& program) { return ProgramPrinter(program).print(); }

}  // namespace opweave::impl
