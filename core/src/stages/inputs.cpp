#include <algorithm>
#include <cctype>
#include <charconv>
#include <set>

#include "stages/assumptions.hpp"
#include "stages/stages.hpp"
#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::core {
namespace {

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  throw Stop(Diagnostic::bad_interface, cat(parts...));
}

std::optional<std::int64_t> number_in(std::string_view word) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
  return error == std::errc() && end == word.end() ? std::optional(number) : std::nullopt;
}

/// PyTorch's own names, such as s77, change from version to version and say nothing.
bool is_numbered(std::string_view name) { return name.empty() || (name.front() == 's' && number_in(name.substr(1))); }

/// The entries of a config map, by the position of the input that each names.
template <class T>
std::vector<const T*> by_input(const std::map<std::string, T>& chosen, const Program& program,
                               std::string_view option) {
  std::vector<std::string> names;
  names.reserve(program.inputs.size());
  for (const ProgramInput& input : program.inputs) names.push_back(input.name);
  std::vector<const T*> found(names.size());
  for (const auto& [key, value] : chosen) {
    auto position = static_cast<std::size_t>(std::ranges::find(names, key) - names.begin());
    if (position == names.size()) position = static_cast<std::size_t>(number_in(key).value_or(-1));
    if (position >= names.size())
      refuse(option, ": there is no input '", key, "' among ", join(names, ", "), suggestion(key, names));
    if (found[position] != nullptr) refuse(option, ": the input '", names[position], "' is given twice");
    found[position] = &value;
  }
  return found;
}

/// One size of one input.
struct Slot {
  std::string place;  ///< for messages
  std::string default_name;
  std::optional<Sym>* size;
  const std::string* choice;
};

class SizeSettler {
 public:
  explicit SizeSettler(Program& program) : symbols_(*program.symbols), bindings_(program.bindings) {}

  void run(std::vector<Slot> slots) {
    // Choices go before defaults, and plain symbols before the expressions that they settle.
    const auto turn = [](const Slot& slot) {
      const bool compound = *slot.size && !(*slot.size)->known() && as_atom(**slot.size) == nullptr;
      return (slot.choice != nullptr ? 0 : 2) + (compound ? 1 : 0);
    };
    std::ranges::stable_sort(slots, {}, turn);
    for (const Slot& slot : slots) *slot.size = *slot.size ? settle(slot, **slot.size) : chosen(slot, 0, unbounded, {});
  }

 private:
  Sym chosen(const Slot& slot, std::int64_t lowest, std::int64_t highest, std::string_view recorded_name) {
    if (const auto number = slot.choice != nullptr ? number_in(*slot.choice) : std::nullopt) {
      if (*number < (lowest > 2 ? lowest : 0))
        refuse(slot.place, " is at least ", std::max<std::int64_t>(lowest, 0), " in this program, not ", *number);
      if (*number > highest) refuse(slot.place, " is at most ", highest, " in this program, not ", *number);
      return *number;
    }
    std::string name = is_numbered(recorded_name) ? slot.default_name : std::string(recorded_name);
    if (slot.choice != nullptr) name = *slot.choice;
    while (slot.choice == nullptr && named_.contains(name)) name += "_";
    if (!named_.contains(name)) {
      const Sym symbol = symbols_.symbol(name, lowest, highest);
      named_.emplace(name, symbol);
      bindings_.emplace(symbol.expr()->id, symbol);
    }
    return named_.at(name);
  }

  Sym settle(const Slot& slot, Sym recorded) {
    if (const std::optional<Sym> settled = substitute(recorded, bindings_)) {
      if (slot.choice == nullptr || *slot.choice == settled->text()) return *settled;
      if (recorded.known()) {
        refuse(slot.place, " is fixed at ", recorded.value(), " in this program and cannot be ", *slot.choice,
               "; export it from PyTorch with that size, or with dynamic_shapes");
      }
      if (as_atom(*settled) == nullptr && !settled->known() && !number_in(*slot.choice)) {
        return bindings_[recorded.expr()->id] = chosen(slot, settled->lowest(), settled->highest(), {});
      }
      refuse(slot.place, " follows from other sizes in this program: it is ", settled->text(), ", not ", *slot.choice);
    }
    const Atom* atom = as_atom(recorded);
    const Sym size = chosen(slot, recorded.lowest(), recorded.highest(), atom != nullptr ? atom->name : "");
    bindings_[recorded.expr()->id] = size;
    if (atom == nullptr) solve(slot, recorded, size);
    return size;
  }

  /// Binds the one symbol that is still open in `recorded`, if that is a multiple of it plus something settled.
  void solve(const Slot& slot, Sym recorded, Sym size) {
    for (const auto& [monomial, factor] : recorded.expr()->terms) {
      if (monomial.size() != 1 || symbols_.atom(monomial.front()).kind != Atom::Kind::symbol) continue;
      const Sym root = symbols_.of_atom(monomial.front());
      const std::optional<Sym> rest = substitute(recorded - root * factor, bindings_);
      if (bindings_.contains(root.expr()->id) || !rest) continue;
      if (const Sym left_over = mod(size - *rest, factor); left_over.known() && left_over != 0) {
        refuse(slot.place, " has the form ", recorded.text(), " in this program, and ", size.text(), " does not");
      }
      bindings_[root.expr()->id] = floor_div(size - *rest, factor);
      return;
    }
  }

  Symbols& symbols_;
  Bindings& bindings_;
  std::map<std::string, Sym> named_;
};

/// Fills in what the file leaves open, from the config and the example.
void complete_type(RecordedType& type, const ProgramInput& input, const Program& program,
                   const std::vector<std::string>* shape, const std::string* dtype_name) {
  const bool has_example = input.example && input.example->kind == OPW_SOURCE;
  const RecordedType example = has_example ? program.values[id_of(*input.example)].type : RecordedType{};
  if (type.kind == OPW_NONE) type.kind = OPW_TENSOR;
  if (type.kind == OPW_SIZE) type.dtype = i64;
  if (dtype_name != nullptr) {
    const std::optional<DType> dtype = dtype_named(*dtype_name);
    if (!dtype)
      throw Stop(Diagnostic::bad_config, cat("--dtype: there is no dtype '", *dtype_name, "'; try f32, i64 or bool"));
    if (type.dtype != undefined && type.dtype != *dtype) {
      refuse("--dtype: the input '", input.name, "' is ", type.dtype, " in this program and cannot be ", *dtype);
    }
    type.dtype = *dtype;
  }
  if (type.dtype == undefined) type.dtype = example.dtype;
  const bool needs_shape = type.kind == OPW_TENSOR && !type.shape;
  if (needs_shape) type.shape = shape != nullptr ? RecordedDims(shape->size()) : example.shape;

  std::vector<std::string> flags;
  if (needs_shape && !type.shape) flags.push_back(cat("--shape ", input.name, "=batch,3,224,224"));
  if (type.dtype == undefined) flags.push_back(cat("--dtype ", input.name, "=f32"));
  if (!flags.empty())
    refuse("the file does not record the type of the input '", input.name, "'; state it, as in ", join(flags, " "));
  const std::size_t rank = type.kind == OPW_SIZE ? 1 : type.shape.value_or(RecordedDims{}).size();
  if (shape != nullptr && shape->size() != rank) {
    refuse("--shape: the input '", input.name, "' has ", rank, " sizes, not ", shape->size());
  }
}

/// States every recorded size in the inputs' own, so that traits and patterns can compare any two.
void apply_bindings(Program& program) {
  std::map<const Expr*, Sym> settled;
  const auto apply = [&](std::optional<Sym>& size) {
    if (!size || size->known()) return;
    const auto [found, is_new] = settled.try_emplace(size->expr());
    if (is_new) found->second = substitute(*size, program.bindings).value_or(*size);
    size = found->second;
  };
  for (SourceValue& value : program.values) {
    if (value.type.shape) std::ranges::for_each(*value.type.shape, apply);
    if (value.type.strides) std::ranges::for_each(*value.type.strides, apply);
    apply(value.type.offset);
    apply(value.type.value);
  }
}

/// PyTorch traces as if no size, of an input or further in, were 0 or 1, and notes that among its assumptions. The
/// graph holds for such sizes too, so they are no reason to refuse a batch of 1.
bool excludes_only_tiny_sizes(std::string_view assumption) {
  constexpr auto endings = std::to_array<std::string_view>({" != 0", " != 1", " > 1", " >= 2"});
  const bool ends_so = std::ranges::any_of(endings, [&](std::string_view end) { return assumption.ends_with(end); });
  return (ends_so || assumption.starts_with("2 <= ")) && assumption.find('%') == std::string_view::npos;
}

/// Such as `max(1, w) < max(1, w)*max(1, h)` and `(1 % (8*n)) != 0`, from ordering strides and simplifying sizes.
bool compares_strides(std::string_view assumption) {
  const bool orders =
      assumption.find(" < ") != std::string_view::npos && assumption.find(")*") != std::string_view::npos;
  return orders || assumption.starts_with("(1 % ") || assumption.starts_with("(2 % ");
}

void check_assumptions(const Program& program, bool sizes_chosen, std::vector<Problem>& problems) {
  for (const std::string& assumption : program.assumptions) {
    const std::optional<bool> verdict = holds(assumption, program);
    if (verdict == true) continue;
    const bool broken = verdict == false && sizes_chosen;
    if (broken && !excludes_only_tiny_sizes(assumption) && !compares_strides(assumption)) {
      refuse("--shape: the program assumes ", assumption, ", which these sizes break");
    }
    problems.push_back({.id = Diagnostic::shape_assumption,
                        .severity = Severity::warning,
                        .message = cat("the program assumes ", assumption,
                                       broken ? ", which these sizes break; check the result with --verify-data"
                                              : ", which the ONNX model cannot enforce")});
  }
}

}  // namespace

void settle_inputs(Program& program, const Config& config, std::vector<Problem>& problems) {
  const auto shapes = by_input(config.shapes, program, "--shape");
  const auto dtypes = by_input(config.dtypes, program, "--dtype");
  std::vector<Slot> slots;
  for (std::size_t i = 0; i < program.inputs.size(); ++i) {
    const ProgramInput& input = program.inputs[i];
    RecordedType& type = program.values[input.value].type;
    complete_type(type, input, program, shapes[i], dtypes[i]);
    const auto choice = [&](std::size_t axis) { return shapes[i] != nullptr ? &(*shapes[i])[axis] : nullptr; };
    if (type.kind == OPW_SIZE && (type.value || shapes[i] != nullptr)) {
      slots.push_back({cat("the input '", input.name, "'"), input.name, &type.value, choice(0)});
    }
    for (std::size_t axis = 0; type.kind != OPW_SIZE && type.shape && axis < type.shape->size(); ++axis) {
      slots.push_back({cat("size ", axis, " of the input '", input.name, "'"), cat(input.name, "_dim", axis),
                       &(*type.shape)[axis], choice(axis)});
    }
  }
  SizeSettler(program).run(std::move(slots));
  apply_bindings(program);
  check_assumptions(program, !config.shapes.empty(), problems);
}

}  // namespace opweave::core
