#include "exporter/passes/torch/functionalize/functionalize.hpp"

#include <algorithm>
#include <ranges>

#include "core/dispatch/host_operators.hpp"
#include "core/dispatch/source_calls.hpp"
#include "core/plugins/context.hpp"
#include "exporter/passes/common/passes.hpp"
#include "exporter/passes/torch/functionalize/aliases.hpp"
#include "exporter/passes/torch/functionalize/control.hpp"
#include "exporter/passes/torch/functionalize/functional_variant.hpp"
#include "exporter/passes/torch/functionalize/state_types.hpp"
#include "exporter/passes/torch/functionalize/type_inference.hpp"
#include "ir/torch/format.hpp"
#include "support/cancellation.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// The elements of its storage that a weight can reach, as a closed range.
std::pair<std::int64_t, std::int64_t> reach_of(const SourceValue& weight) {
  const RecordedType& type = weight.type;
  const std::int64_t first = type.offset.value_or(0).value();
  std::int64_t last = first + weight.data->numel() - 1;
  if (type.strides && type.shape && weight.data->numel() > 0) {
    last = first;
    for (std::size_t i = 0; i < type.shape->size(); ++i)
      last += ((*type.shape)[i].value_or(1).value() - 1) * (*type.strides)[i].value_or(0).value();
  }
  return {first * bytes_of(type.dtype), ((last + 1) * bytes_of(type.dtype)) - 1};
}

class Functionalizer {
 public:
  /// `inference` is null for a program that records its types.
  Functionalizer(Program& program, const Registry& registry, std::vector<Problem>& problems, Inference* inference)
      : program_(program),
        registry_(registry),
        problems_(problems),
        arena_(*program.arena),
        inference_(inference),
        aliases_(program, [inference](SourceNode& node) {
          if (inference != nullptr) inference->run(node);
        }) {}

  void run() {
    const std::size_t problems_before = problems_.size();
    std::vector<SourceNode> nodes;
    aliases_.set_output(&nodes);
    lasting_ = define_lasting_values();
    try {
      for (const SourceNode& node : program_.blocks.front().nodes) visit(node, std::nullopt);
    } catch (const Raised& raised) {
      throw ExportError(Diagnostic::bad_interface,
                        cat("with inputs of these shapes and dtypes the program raises an exception: ",
                            format_arguments(raised.node, program_)));
    }
    aliases_.set_cause(nullptr);
    try {
      if (inference_ != nullptr) check_next_call();
      for (ProgramOutput& output : program_.outputs) {
        output.value = aliases_.read(output.value);
        check_filled(output.value, {});
      }
      for (Update& update : program_.updates) update.value = aliases_.read(update.value);
      std::erase_if(program_.updates, [&](const Update& update) {
        return inference_ != nullptr && same(update.value, source_datum(update.target));
      });
      for (const SourceId id : lasting_) {
        if (std::ranges::count(program_.updates, id, &Update::target) > 0) continue;
        if (const std::optional<Datum> value = aliases_.written_value(id)) program_.updates.push_back({id, *value});
      }
      if (problems_.size() == problems_before) check_outputs();
    } catch (const UnclearWrite&) {
      problems_.push_back({.id = Diagnostic::unclear_write,
                           .message = "a write may or may not reach an output, an input or a weight, through a tensor "
                                      "that may share its memory",
                           .next_steps = {std::string(remedy)}});
    }
    program_.blocks.front().nodes = std::move(nodes);
  }

 private:
  static constexpr std::string_view remedy =
      "clone the tensor before writing to it, or save the program after run_decompositions()";

  /// Weights, then inputs: what a caller sees changed afterwards.
  std::vector<SourceId> define_lasting_values() {
    std::vector<SourceId> lasting;
    std::map<std::int64_t, std::vector<SourceId>> by_storage;
    for (SourceId id = 0; id < program_.values.size(); ++id) {
      const SourceValue& weight = program_.values[id];
      if (!weight.data) continue;
      aliases_.define(id, source_datum(id));
      if (!share_memory(id, by_storage[weight.storage])) lasting.push_back(id);
    }
    for (const ProgramInput& input : program_.inputs) {
      aliases_.define(input.value, source_datum(input.value));
      lasting.push_back(input.value);
    }
    return lasting;
  }

  /// In a program without types, an update makes an attribute name another tensor, and leaves the old one as it is.
  [[nodiscard]] bool is_replaced(SourceId weight) const {
    return inference_ != nullptr && std::ranges::count(program_.updates, weight, &Update::target) > 0;
  }

  /// States are separate inputs of the model, so a write to one must not reach another in the next call.
  void check_next_call() {
    std::map<SourceId, Datum> last;
    for (const SourceId id : lasting_) {
      if (program_.values[id].data) last[id] = source_datum(id);
    }
    for (const Update& update : program_.updates) last[update.target] = update.value;
    for (const auto& [target, value] : program_.updates) {
      if (value.kind != OPW_SOURCE) continue;
      for (const auto& [other, other_value] : last) {
        if (other == target || other_value.kind != OPW_SOURCE ||
            !aliases_.may_share(id_of(value), id_of(other_value)) ||
            !(aliases_.is_written(target) || aliases_.is_written(other)))
          continue;
        problems_.push_back(
            {.id = Diagnostic::unclear_write,
             .message = cat("after a call '", program_.values[target].name, "' and '", program_.values[other].name,
                            "' may share their memory, and the next call writes to one of them"),
             .next_steps = {"clone the tensor that is assigned"}});
        return;
      }
    }
  }

  /// ONNX wants at least one output, and a rank for each.
  void check_outputs() {
    const auto refuse = [&](const auto&... parts) {
      problems_.push_back({.id = Diagnostic::bad_interface, .message = cat(parts...)});
    };
    bool any = !program_.updates.empty();
    const auto check = [&](const Datum& leaf) {
      any = any || (leaf.kind != OPW_NONE && leaf.kind != OPW_STRING);
      if (leaf.kind != OPW_SOURCE || inference_ == nullptr) return;
      const RecordedType& type = program_.values[id_of(leaf)].type;
      if (type.kind == OPW_TENSOR && type.dtype != undefined && !type.shape)
        refuse(
            "the rank of an output depends on a branch or a loop, and ONNX needs one rank; give the result the same "
            "number of dimensions on every path, or make the sizes that decide it static with --shape");
    };
    for (const ProgramOutput& output : program_.outputs) for_each_leaf(output.value, check);
    for (const Update& update : program_.updates) {
      check(update.value);
      if (update.value.kind == OPW_NONE)
        refuse("a call leaves None in '", program_.values[update.target].name, "', and a state must stay a tensor");
    }
    if (!any) refuse("the program returns no tensor and no number, and an ONNX model needs an output");
  }

  /// True if the weight is an earlier one under another name.
  bool share_memory(SourceId id, std::vector<SourceId>& earlier) {
    const SourceValue& weight = program_.values[id];
    const auto [first, last] = reach_of(weight);
    for (const SourceId other_id : earlier) {
      const SourceValue& other = program_.values[other_id];
      const auto [other_first, other_last] = reach_of(other);
      if (first > other_last || other_first > last) continue;
      if (weight.type.dtype == other.type.dtype && weight.type.shape == other.type.shape &&
          weight.type.strides == other.type.strides && first == other_first && !is_replaced(id) &&
          !is_replaced(other_id)) {
        aliases_.rename(id, source_datum(other_id));
        return true;
      }
      aliases_.may_alias(id, other_id, false);
    }
    earlier.push_back(id);
    return false;
  }

  void visit(const SourceNode& written, const std::optional<Adapter>& adapter) {
    poll_cancellation();
    SourceNode node = written;
    aliases_.set_cause(&written);
    try {
      for (Argument& argument : node.arguments) argument.value = aliases_.known(argument.value, false);
      if (node.op == host_operators::on_copies) unwrap_call_on_copies(node);
      const Record* record = registry_.declared(node.op);
      const bool exact = record != nullptr && record->name == node.op;
      if (inline_block(node, record, adapter)) return;
      if (const auto variant = functional_variant_of(node, exact ? record : nullptr, program_, registry_, aliases_)) {
        rewrite(node, *variant, adapter);
      } else if (record != nullptr && registry_.entry(record, OPW_ENTRY_TWIN) == nullptr &&
                 registry_.schema(*record).writes()) {
        throw UnclearWrite("it writes to an argument, and no pack says what its functional form is");
      } else if (record == nullptr ? aliases_.in_scope() : !exact && may_write(node, *record)) {
        throw UnclearWrite("opweave does not know this operator, so it cannot tell whether it writes to its arguments");
      } else {
        keep(node, record, adapter);
      }
    } catch (const UnclearWrite& unclear) {
      problems_.push_back({.id = Diagnostic::unclear_write,
                           .message = cat(node.op, " cannot be made functional: ", unclear.what()),
                           .op = std::string(node.op),
                           .arguments = format_arguments(node, program_),
                           .location = node.location(),
                           .next_steps = {std::string(remedy)}});
    }
  }

  /// The wrapper's arguments are the operator's name and then its own, by name. Its results are the operator's, and
  /// then the copies, with the items of lists in their place. Only the schema says which arguments those stand for.
  void unwrap_call_on_copies(SourceNode& node) {
    if (node.arguments.empty() || node.arguments.front().value.kind != OPW_STRING)
      throw UnclearWrite("it names no operator");
    node.op = text_of(node.arguments.front().value);
    node.arguments.erase(node.arguments.begin());
    const Record* record = registry_.declared(node.op);
    if (record == nullptr) return;
    for (const Parameter& parameter : std::views::reverse(registry_.schema(*record).parameters)) {
      if (parameter.alias != Parameter::Alias::written) continue;
      const auto argument = std::ranges::find(node.arguments, parameter.name, &Argument::name);
      std::size_t count = 0;
      if (argument != node.arguments.end()) for_each_leaf(argument->value, [&](const Datum&) { ++count; });
      if (argument == node.arguments.end() || count > node.results.size())
        throw UnclearWrite(cat("the file has no result for '", parameter.name, "', to which its pack says it writes"));
      const std::size_t first = node.results.size() - count;
      std::size_t next = first;
      argument->value = arena_.map(argument->value, [&](const Datum& leaf) {
        const Datum& result = node.results[next++];
        if (leaf.kind != OPW_SOURCE) return leaf;
        const SourceId copy = result.kind == OPW_SOURCE ? id_of(result) : aliases_.new_name();
        aliases_.define(copy, aliases_.read(leaf));
        return source_datum(copy);
      });
      node.results.resize(first);
    }
    const std::size_t own = registry_.schema(*record).results.size();
    if (own == 0 && node.results.size() == 1 && node.results.front().kind == OPW_NONE) node.results.clear();
    if (node.results.size() != own) throw UnclearWrite("the file and its pack differ on which arguments it writes to");
  }

  /// Of an overload that no pack declares, by what sets it apart from the default one: it returns nothing, or takes
  /// further tensors, which may be there to receive results.
  bool may_write(const SourceNode& node, const Record& fallback) {
    const Schema& schema = registry_.schema(fallback);
    if (node.results.empty() && !schema.results.empty()) return true;
    return std::ranges::any_of(node.arguments, [&](const Argument& argument) {
      return !argument.name.empty() && !schema.index_of(argument.name) && argument.value.kind == OPW_SOURCE &&
             program_.values[id_of(argument.value)].type.kind == OPW_TENSOR;
    });
  }

  std::optional<std::vector<Datum>> bound(const Call& call, const Record& record) {
    return ordered_arguments(registry_.schema(record), call, arena_);
  }

  std::optional<Datum> ask(const SourceNode& node, const Entry& trait, Data arguments) {
    return ask_trait(program_, node, trait, arguments);
  }

  /// See OPW_ENTRY_INLINE.
  bool steer(const SourceNode& node, std::string_view role, const std::optional<Adapter>& adapter) {
    if (role == "raises") throw Raised{node};
    Control control(program_, aliases_, problems_, budget_, [&](const SourceNode& inner) { visit(inner, adapter); });
    if (role == "branches") {
      control.branch(node);
    } else if (role == "loops") {
      control.loop(node);
    } else {
      return false;
    }
    for (const Argument& argument : node.arguments) {
      if (argument.value.kind == OPW_BLOCK) program_.blocks[id_of(argument.value)] = {};
    }
    return true;
  }

  bool inline_block(const SourceNode& node, const Record* record, std::optional<Adapter> adapter) {
    const Entry* trait = registry_.entry(record, OPW_ENTRY_INLINE);
    const auto arguments = trait != nullptr ? bound(node, *record) : std::nullopt;
    const Datum said = arguments ? ask(node, *trait, *arguments).value_or(Datum{}) : Datum{};
    if (said.kind == OPW_STRING) return inference_ != nullptr && steer(node, text_of(said), adapter);
    const Data answer = items_of(said);
    if (answer.size() < 2 || answer[0].kind != OPW_BLOCK || id_of(answer[0]) >= program_.blocks.size()) return false;
    Block& block = program_.blocks[id_of(answer[0])];
    const Data operands = items_of(answer[1]);
    if (operands.size() != block.inputs.size() || node.results.size() != block.outputs.size()) return false;
    if (answer.size() == 4)
      adapter = answer[3].kind != OPW_NONE ? std::optional(Adapter{text_of(answer[2]), answer[3]}) : std::nullopt;
    for (std::size_t i = 0; i < operands.size(); ++i) aliases_.rename(block.inputs[i], operands[i]);
    for (const SourceNode& inner : block.nodes) visit(inner, adapter);
    for (std::size_t i = 0; i < node.results.size(); ++i) {
      if (node.results[i].kind == OPW_SOURCE) aliases_.rename(id_of(node.results[i]), block.outputs[i]);
    }
    block = {};
    return true;
  }

  RecordedType type_now(const Datum& name) {
    const Datum value = name.kind == OPW_SOURCE ? aliases_.read(name) : name;
    return value.kind == OPW_SOURCE ? program_.values[id_of(value)].type : RecordedType{};
  }

  /// Some operators compute in the dtype of the tensor that receives their result. See OPW_ENTRY_TWIN.
  void adopt_dtype(Call& call, const FunctionalVariant& variant) {
    if (variant.record == nullptr || variant.typed_like_written.empty()) return;
    const Schema& schema = registry_.schema(*variant.record);
    const DType wanted = type_now(variant.written.front()).dtype;
    const DType given = call.arguments.empty() ? undefined : type_now(call.arguments.front().value).dtype;
    if (wanted == undefined || (is_complex(given) && !is_complex(wanted)) || (given == wanted && is_floating(given)))
      return;
    for (const Datum& name : variant.typed_like_written) {
      const std::optional<std::size_t> index = schema.index_of(text_of(name));
      if (!index) continue;
      auto argument = std::ranges::find(call.arguments, text_of(name), &Argument::name);
      if (argument == call.arguments.end()) argument = call.arguments.insert(argument, {text_of(name), {}});
      if (schema.parameters[*index].kind == Parameter::Kind::dtype) {
        if (argument->value.kind == OPW_NONE) argument->value = dtype_datum(wanted);
      } else if (const DType own = type_now(argument->value).dtype; own != undefined) {
        argument->value =
            aliases_
                .add(host_operators::convert, {aliases_.read(argument->value), dtype_datum(promote(own, wanted))}, {{}})
                .front();
      }
    }
  }

  /// Its rule would copy the whole list at each step.
  bool lengthen_list(const SourceNode& node, const FunctionalVariant& variant) {
    const bool one = variant.call.op == host_operators::list_append;
    if (!one && variant.call.op != host_operators::list_extend && variant.call.op != host_operators::list_add)
      return false;
    const Datum list = variant.written.front();
    const Datum added = one ? node.arguments.back().value : aliases_.known(node.arguments.back().value, true);
    if (aliases_.known(list, true).kind != OPW_LIST || (!one && added.kind != OPW_LIST)) return false;
    const Data items = one ? Data(&added, 1) : items_of(added);
    budget_.spend_items(items.size());
    aliases_.extend_list(id_of(list), items);
    for (const Datum& result : node.results) name(result, list);
    return true;
  }

  void rewrite(const SourceNode& node, const FunctionalVariant& variant, const std::optional<Adapter>& adapter) {
    if (variant.writes_lists && lengthen_list(node, variant)) return;
    SourceNode functional = node;
    static_cast<Call&>(functional) = variant.call;
    adopt_dtype(functional, variant);
    if (variant.record != nullptr && registry_.schema(*variant.record).is_view()) {
      // Such as unsqueeze_ and set_: the tensor becomes a view, and no element changes.
      keep(functional, variant.record, adapter);
      if (variant.written.front().kind == OPW_SOURCE && !node.results.empty() &&
          node.results.front().kind == OPW_SOURCE)
        redirect(id_of(variant.written.front()), id_of(node.results.front()));
      return;
    }
    const std::size_t all =
        variant.record != nullptr ? registry_.schema(*variant.record).results.size() : variant.written.size();
    const std::size_t own = all - variant.written.size();
    functional.results.resize(own);
    for (const Datum& target : variant.written) {
      functional.results.push_back(arena_.map(target, [&](const Datum& leaf) {
        return leaf.kind == OPW_SOURCE ? source_datum(program_.add_value({.name = std::string(node.name)})) : Datum{};
      }));
    }
    const bool computed = append(functional, adapter) != nullptr;
    if (computed && variant.writes_lists) may_alias(functional.results, node);
    for (std::size_t i = 0; i < variant.written.size(); ++i) {
      const Datum result = own == 0 && i < node.results.size() ? node.results[i] : Datum{};
      const Datum& value = functional.results[own + i];
      if (variant.writes_lists) {
        assign_list(id_of(variant.written[i]), value, result);
      } else {
        assign(variant.written[i], value, result);
      }
    }
  }

  void redirect(SourceId id, SourceId view) {
    const auto is_reached = [&](SourceId lasting) { return aliases_.may_share(lasting, id); };
    if (!aliases_.have_one_root(id, view) && std::ranges::any_of(lasting_, is_reached))
      throw UnclearWrite("it gives an input or a weight another tensor's memory; use copy_() instead");
    aliases_.redirect(id, view);
  }

  /// The results may share memory with any tensor among the node's arguments.
  void may_alias(Data results, const SourceNode& node) {
    for (const Argument& argument : node.arguments) {
      for (const SourceId name : aliases_.names_in(argument.value)) {
        for_each_source(arena_.list(results), [&](SourceId id) { aliases_.may_alias(id, name, false); });
      }
    }
  }

  void assign_list(SourceId target, const Datum& value, const Datum& result) {
    const Datum items = aliases_.known(value, true);
    aliases_.write_list(target, is_container(items) ? items : aliases_.read(value));
    if (!is_container(items)) aliases_.may_alias(target, id_of(value), false);
    if (result.kind == OPW_SOURCE) aliases_.rename(id_of(result), source_datum(target));
  }

  /// Lets the names in `pattern` stand for the parts of `meaning`.
  void name(const Datum& pattern, const Datum& meaning) {
    for (std::size_t i = 0; i < std::min(items_of(pattern).size(), items_of(meaning).size()); ++i)
      name(items_of(pattern)[i], items_of(meaning)[i]);
    if (pattern.kind == OPW_SOURCE && !same(pattern, meaning)) aliases_.rename(id_of(pattern), meaning);
  }

  /// Asks the operator's infer trait. True if that gave the results themselves, as for taking a list apart.
  bool rearrange(const SourceNode& node) {
    const Record* record = registry_.declared(node.op);
    const Entry* trait = registry_.entry(record, OPW_ENTRY_INFER);
    auto arguments = trait != nullptr ? bound(node, *record) : std::nullopt;
    if (!arguments) return false;
    // An item of any type keeps its name, so that a list inside another stays the same list.
    const std::vector<Parameter>& parameters = registry_.schema(*record).parameters;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const Parameter& parameter = parameters[i];
      if (parameter.list || parameter.type == "Any" || parameter.type.starts_with("Dict"))
        (*arguments)[i] = aliases_.known((*arguments)[i], true);
      if (parameter.kind != Parameter::Kind::tensor) continue;
      (*arguments)[i] = aliases_.read((*arguments)[i]);
      check_filled((*arguments)[i], {node.op, {}});
    }
    opw_context cx(program_, &node);
    const std::optional<Datum> answer = consult(cx, *trait, *arguments);
    if (!answer) return false;
    const bool single = node.results.size() == 1 && !(answer->kind == OPW_TUPLE && answer->count == 1);
    const Data parts = single ? Data(&*answer, 1) : items_of(*answer);
    if (parts.size() != node.results.size()) return false;
    for (const Datum& part : parts) budget_.spend_items(items_of(part).size());
    const bool types = std::ranges::count(parts, OPW_TYPE, &Datum::kind) > 0;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      if (!types) name(node.results[i], parts[i]);
      if (types && node.results[i].kind == OPW_SOURCE)
        program_.values[id_of(node.results[i])].type = cx.type_of(parts[i]);
    }
    return !types;
  }

  /// `result`, if there is one, is the name that the target goes by afterwards.
  void assign(const Datum& target, const Datum& value, const Datum& result) {
    for (std::size_t i = 0; i < items_of(target).size(); ++i) assign(items_of(target)[i], items_of(value)[i], {});
    if (target.kind != OPW_SOURCE) return;
    const Datum before = aliases_.read(target);
    const Datum& typed = result.kind == OPW_SOURCE ? result : before;  // out= may give it another shape
    const RecordedType type = typed.kind == OPW_SOURCE ? program_.values[id_of(typed)].type : RecordedType{};
    aliases_.write(id_of(target), aliases_.add(host_operators::assign, {before, value}, {type}).front());
    if (result.kind == OPW_SOURCE) aliases_.rename(id_of(result), target);
  }

  /// Appends the node with the values that its arguments now hold, and gives its results memory of their own.
  /// Null if there is nothing to compute.
  const SourceNode* append(SourceNode node, const std::optional<Adapter>& adapter) {
    if (inference_ != nullptr && rearrange(node)) return nullptr;
    for (Argument& argument : node.arguments) {
      argument.value = aliases_.read(argument.value);
      for_each_leaf(argument.value, [&](const Datum& leaf) {
        if (leaf.kind == OPW_BLOCK) rewrite_block(program_.blocks[id_of(leaf)], adapter);
      });
    }
    for (const Argument& argument : node.arguments) check_filled(argument.value, node);
    node.adapter = adapter;
    const std::vector<Datum> names = node.results;
    const std::vector<Datum> meanings = inference_ != nullptr ? inference_->run(node) : names;
    for (const Datum& result : node.results)
      for_each_source(result, [&](SourceId id) { aliases_.define(id, source_datum(id)); });
    for (std::size_t i = 0; i < names.size(); ++i) name(names[i], meanings[i]);
    return &aliases_.output()->emplace_back(std::move(node));
  }

  /// Lets the pack decide whether the reader could tell an unfilled tensor in `value` from an empty vector.
  void check_filled(const Datum& value, const Call& reader) {
    for_each_source(value, [&](SourceId id) {
      if (!program_.values[id].type.may_be_unfilled) return;
      std::vector<Datum> arguments;
      for (const Argument& argument : reader.arguments)
        arguments.push_back(is_literal(argument.value) ? argument.value : Datum{});
      aliases_.add(host_operators::require_filled, {source_datum(id), arena_.text(reader.op), arena_.list(arguments)},
                   {});
    });
  }

  void rewrite_block(Block& block, const std::optional<Adapter>& adapter) {
    std::vector<SourceNode>* outside = aliases_.output();
    // A subgraph's inputs belong to the graph around it: it may not write to them.
    for (const SourceId id : block.inputs) aliases_.define(id, source_datum(id));
    std::vector<SourceNode> nodes;
    aliases_.set_output(&nodes);
    for (const SourceNode& node : block.nodes) visit(node, adapter);
    aliases_.set_cause(nullptr);
    try {
      for (Datum& output : block.outputs) output = aliases_.read(output);
    } catch (const UnclearWrite&) {
      aliases_.set_output(outside);
      throw;
    }
    aliases_.set_output(outside);
    block.nodes = std::move(nodes);
  }

  /// A node that writes nothing. Its results may be views.
  void keep(const SourceNode& node, const Record* record, const std::optional<Adapter>& adapter) {
    const SourceNode* appended = append(node, adapter);
    const Entry* test = registry_.entry(record, OPW_ENTRY_ALIASES);
    if (appended == nullptr || record == nullptr || (test == nullptr && !registry_.schema(*record).is_view())) return;
    SourceNode added = *appended;
    const auto before = bound(node, *record);
    const auto now = bound(added, *record);
    if (!before || !now || before->empty()) return;
    const std::optional<Datum> shares = test != nullptr ? ask(added, *test, *now) : bool_datum(true);
    if (!shares || before->front().kind != OPW_SOURCE || is_container(now->front())) {
      if (!shares || !is_false(*shares)) may_alias(added.results, node);
      if (!shares && now->front().kind == OPW_SOURCE) correct_strides(added, id_of(now->front()), false);
      return;
    }
    const SourceId base = id_of(before->front());
    const bool by_strides = test != nullptr && is_literal(*shares) && relies_on_strides(added, *test, *now);
    if (is_false(*shares)) {
      if (by_strides) for_each_source(arena_.list(added.results), [&](SourceId id) { aliases_.define_copy(id, base); });
      return;
    }
    if (now->front().kind == OPW_SOURCE)
      correct_strides(added, id_of(now->front()), inverse_of(record) == Aliases::no_change);
    const std::vector<Datum> results = std::exchange(added.results, {});
    std::size_t count = 0;
    for_each_source(arena_.list(results), [&](SourceId id) {
      const Data alone = count < items_of(*shares).size() ? items_of(items_of(*shares)[count]) : Data();
      if (alone.size() == 2) {
        std::vector<Datum> arguments{now->front()};
        std::ranges::copy(items_of(alone[1]), std::back_inserter(arguments));
        aliases_.define_view(id, base, view_of(added, text_of(alone[0]), arguments, {source_datum(id)}));
      } else {
        Aliases::View view = view_of(added, record->name, *now, results);
        view.result = count;
        view.by_strides = by_strides;
        aliases_.define_view(id, base, std::move(view));
      }
      ++count;
    });
  }

  static bool is_false(const Datum& answer) { return !is_container(answer) && answer.as.i == 0; }

  std::string_view inverse_of(const Record* record) const {
    const Entry* inverse = registry_.entry(record, OPW_ENTRY_INVERSE);
    return inverse != nullptr ? std::string_view(inverse->text) : "";
  }

  Aliases::View view_of(SourceNode node, std::string_view op, Data arguments, std::vector<Datum> results) {
    const Record* record = registry_.declared(op);
    if (record == nullptr) throw UnclearWrite(cat("its pack names the view ", op, ", which no pack declares"));
    const std::vector<Parameter>& parameters = registry_.schema(*record).parameters;
    node.op = op;
    node.results = std::move(results);
    node.arguments.clear();
    for (std::size_t i = 0; i < arguments.size(); ++i)
      node.arguments.push_back({i < parameters.size() ? std::string_view(parameters[i].name) : "", arguments[i]});
    return {std::move(node), 0, inverse_of(record)};
  }

  /// Whether the trait has no answer without the recorded strides, which hold only for the sizes that were assumed.
  bool relies_on_strides(const SourceNode& node, const Entry& test, Data arguments) {
    if (program_.bindings.empty() || arguments.front().kind != OPW_SOURCE) return false;
    std::optional<RecordedDims>& strides = program_.values[id_of(arguments.front())].type.strides;
    std::optional<RecordedDims> recorded = std::exchange(strides, std::nullopt);
    const bool relies = recorded && !ask(node, test, arguments);
    strides = std::move(recorded);
    return relies;
  }

  /// A capture may record a copy where PyTorch returns the tensor itself, and then has the wrong strides for it and for
  /// its views.
  void correct_strides(const SourceNode& view, SourceId base, bool is_base) {
    const RecordedType& truth = program_.values[base].type;
    for_each_source(arena_.list(view.results), [&](SourceId id) {
      RecordedType& type = program_.values[id].type;
      const bool differs = is_base && (type.strides != truth.strides || type.offset != truth.offset);
      if (!differs && !misrecorded_.contains(base)) return;
      misrecorded_.insert(id);
      type.strides = is_base ? truth.strides : std::nullopt;
      type.offset = is_base ? truth.offset : std::nullopt;
    });
  }

  Program& program_;
  const Registry& registry_;
  std::vector<Problem>& problems_;
  Arena& arena_;
  Inference* inference_;
  Aliases aliases_;
  Budget budget_;
  std::vector<SourceId> lasting_;
  std::set<SourceId> misrecorded_;
};

}  // namespace

void remove_writes(Program& program, const Registry& registry, std::vector<Problem>& problems, Inference* inference) {
  Functionalizer(program, registry, problems, inference).run();
}

bool functionalize(Program& program, PassContext& cx) {
  if (needs_inference(program)) {
    program.types_are_proven = true;
    infer_and_functionalize(program, cx.registry, cx.target, cx.problems);
  } else {
    remove_writes(program, cx.registry, cx.problems);
  }
  return true;
}

}  // namespace opweave::impl
