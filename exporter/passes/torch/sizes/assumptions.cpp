// Decides which of a file's guards, ranges and merged sizes the graph depends on.
//
// The program is lowered once with nothing assumed, and each dynamic size of an input as a symbol of its own. That
// tells what its operators compare and demand. An assumption that they explain is dropped, since our rules are right on
// both sides of it. Any other may stand for a Python branch, so the model checks it.
#include <algorithm>
#include <numeric>

#include "exporter/passes/torch/functionalize/functionalize.hpp"
#include "exporter/passes/torch/sizes/guard_parser.hpp"
#include "exporter/passes/torch/sizes/input_sizes.hpp"
#include "exporter/passes/torch/sizes/operator_guards.hpp"
#include "exporter/passes/torch/sizes/size_reads.hpp"
#include "exporter/passes/torch/vmap/vectorize.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

using Kind = SizeFact::Kind;
using Op = Formula::Op;
using SampleList = std::vector<Sample*>;

constexpr std::string_view from_branch = "the capture followed the Python code for such sizes only";
constexpr std::string_view from_range =
    "the capture was limited to that range, and kept no Python branch for sizes outside it";
constexpr std::string_view from_merge = "the capture took the two sizes for one";
constexpr std::string_view from_operator = "an operator of the program demands it";

/// The program with each dynamic size of an input in its own symbol, and without writes if they can be removed.
Program with_own_sizes(Program program, const Registry& registry, const SizeAnalysis& analysis) {
  program.bindings = analysis.recorded_to_own;
  for (const InputSize& size : analysis.sizes) program.bindings.emplace(size.own.expr()->id, size.own);
  apply_bindings(program);
  for (const InputSize& size : analysis.sizes) size_in(program, size) = size.own;
  try {
    Program functional = program;
    std::vector<Problem> told_later;
    remove_writes(functional, registry, told_later);
    add_batch_axes(functional, registry);
    return functional;
  } catch (const ExportError&) {
    return program;  // with static sizes the writes may yet be clear
  }
}

/// Whatever stops the trial stops the export too, unless it is in a node that nothing needs.
std::unique_ptr<Lowered> trial_of(const Program& program, const Registry& registry, const Target& target) {
  for (const bool all_nodes : {true, false}) {
    try {
      return lower(program, registry, target, {.analysis = true, .all_nodes = all_nodes});
    } catch (const ExportError&) {
      continue;
    }
  }
  auto nothing = std::make_unique<Lowered>();
  nothing->shapes.resize(program.values.size());
  return nothing;
}

SampleList such_that(SampleList samples, const std::function<bool(Sample&)>& test) {
  std::erase_if(samples, [&](Sample* sample) { return !test(*sample); });
  return samples;
}

SampleList breaking(const Formula& formula, const SampleList& samples) {
  return such_that(samples, [&](const Sample& sample) { return sample.point.holds(formula) == false; });
}

/// Such as `n > 2`, which no operator raises in other words.
bool is_plain(const Formula& guard) {
  const auto plain = [](const Formula& side) { return side.size.known() || is_symbol(side.size); };
  return guard.compares_sizes() && std::ranges::all_of(guard.operands, plain);
}

class Analysis {
 public:
  Analysis(const Program& program, const Registry& registry, const Target& target, const std::set<std::size_t>& kept,
           SizeAnalysis& result)
      : result_(result),
        sizes_(result.sizes),
        registry_(registry),
        program_(with_own_sizes(program, registry, result)),
        trial_(trial_of(program_, registry, target)),
        reads_(program_, registry, *trial_),
        samples_(sizes_) {
    for (const InputSize& size : sizes_) merged_.emplace(size.own.expr()->id, size.assumed);
    for (const Block& block : program_.blocks) {
      for (const SourceNode& node : block.nodes) nodes_.emplace(node.number, &node);
    }
    take_facts(kept);
    operators_.emplace(program_, *trial_);
  }

  void run() {
    find_lowest_sizes();
    decide_guards();
    decide_ranges();
    decide_selections();
    decide_merges();
    decide_reads();
    keep_conditions_alive();
  }

 private:
  // What the operators say

  [[nodiscard]] Location location_of(const SizeFact& fact) const {
    const auto found = nodes_.find(fact.node);
    return fact.node != 0 && found != nodes_.end() ? found->second->location() : Location{};
  }

  [[nodiscard]] bool is_about_inputs(const Formula& formula) const {
    return std::ranges::all_of(symbols_in(formula), [&](Sym symbol) { return merged_.contains(symbol.expr()->id); });
  }

  void take_facts(const std::set<std::size_t>& kept) {
    const std::vector<bool> live = live_values(program_);
    std::set<std::pair<Kind, std::string>> seen;
    for (SizeFact fact : trial_->facts) {
      if (fact.kind == Kind::defined) samples_.define(fact.formula.operands[0].size, fact.formula.operands[1]);
      if (!is_about_inputs(fact.formula)) continue;
      if (fact.kind == Kind::asserted) {
        assertions_.push_back({fact.formula, std::nullopt, location_of(fact)});
        result_.assertions.insert(fact.node);
        continue;
      }
      if (fact.node != 0 && !kept.contains(fact.node)) fact.kind = Kind::compared;
      if (!seen.emplace(fact.kind, fact.formula.text()).second) continue;
      facts_.push_back(fact);
      if (fact.kind == Kind::compared) {
        result_.comparisons.push_back(fact.formula);
        continue;
      }
      Formula demand = fact.formula;
      if (fact.kind == Kind::broadcast) {
        const auto is_one = [&](std::size_t side) { return compare(fact.formula.operands[side], "==", formula_of(1)); };
        demand = make_formula(Op::any, {fact.formula, is_one(0), is_one(1)});
      }
      result_.preconditions.push_back({.formula = demand, .text = demand.text(), .location = location_of(fact)});
      demand_kinds_.push_back(fact.kind);
      // A node that nothing needs proves nothing: its demand may come from a size that the capture made a number.
      const auto found = nodes_.find(fact.node);
      bool is_needed = found == nodes_.end();
      if (!is_needed)
        for_each_source(program_.arena->list(found->second->results), [&](SourceId id) { is_needed |= live[id]; });
      proves_.push_back(is_needed && (fact.kind == Kind::implied || fact.kind == Kind::enforced));
    }
  }

  /// Whether no operator fails there: in the exported model, or else in PyTorch.
  bool accepts(Sample& sample, bool in_onnx) const {
    std::optional<bool>& answer = in_onnx ? sample.onnx_accepts : sample.pytorch_accepts;
    for (std::size_t i = 0; !answer && i < demand_kinds_.size(); ++i) {
      const bool counts = !in_onnx || demand_kinds_[i] != Kind::implied;
      if (counts && sample.point.holds(result_.preconditions[i].formula) == false) answer = false;
    }
    return *(answer = answer.value_or(true));
  }

  SampleList accepted(const SampleList& samples, bool in_onnx) const {
    return such_that(samples, [&](Sample& sample) { return accepts(sample, in_onnx); });
  }

  /// A proof, unlike the rest: it goes through the sizes from 0 on, whatever the other sizes are.
  void find_lowest_sizes() {
    constexpr std::int64_t most_tried = 1024;
    for (InputSize& size : sizes_) {
      if (program_.values[program_.inputs[size.input].value].type.kind == OPW_SIZE) continue;
      std::vector<const Formula*> demands;
      for (std::size_t i = 0; i < demand_kinds_.size(); ++i) {
        const Formula& demand = result_.preconditions[i].formula;
        if (proves_[i] && std::ranges::count(symbols_in(demand), size.own) > 0) demands.push_back(&demand);
      }
      for (; size.lowest < std::min(size.example, most_tried); ++size.lowest) {
        Point point;
        point.set(size.own, size.lowest);
        const auto broken = std::ranges::find_if(demands, [&](const Formula* demand) {
          const std::optional<bool> answer = point.holds(*demand);
          return answer || size.lowest > 0 ? answer == false : is_false_at_zero(*demand, size.own);
        });
        if (broken == demands.end()) break;
        std::iter_swap(broken, demands.begin());  // it is likely to fail for the next size too
      }
    }
  }

  static bool is_false_at_zero(const Formula& demand, Sym symbol) {
    try {
      return replace(demand, {{symbol.expr()->id, 0}}) == truth(false);
    } catch (const Decline&) {
      return false;
    }
  }

  // Guards

  struct ParsedGuard {
    Formula formula;
    std::optional<bool> from_user_code;
    Location location;
    GuardSyntax form;
  };

  void keep(const Formula& formula, std::string_view reason, Severity severity, const Location& location = {}) {
    if (formula == truth(true) || std::ranges::count(result_.conditions, formula, &Condition::formula) > 0) return;
    for (Condition& earlier : result_.conditions) {
      const bool is_reverse = formula.op == Op::less_or_equal &&
                              earlier.formula == make_formula(formula.op, {formula.operands[1], formula.operands[0]});
      if (!is_reverse) continue;
      earlier.formula = make_formula(Op::equal, formula.operands);
      earlier.text = earlier.formula.text();
      return;
    }
    result_.conditions.push_back({formula, formula.text(), std::string(reason), severity, location});
  }

  /// A guard that cannot be read is sure to hold only at the example's sizes.
  [[nodiscard]] std::optional<Formula> at_example(std::string_view guard) const {
    std::vector<Formula> parts;
    for (const InputSize& size : sizes_) {
      const std::string name = size.own.text();
      if (name.ends_with(']') && guard.find(name) != std::string_view::npos)
        parts.push_back(compare(size.own, "==", size.example));
    }
    return parts.empty() ? std::nullopt : std::optional(make_formula(Op::all, parts));
  }

  [[nodiscard]] bool has_sizes_from_floats() const {
    // PyTorch records even a factor of 2.0 as a float, and the reader then has no formula for the size.
    return std::ranges::any_of(program_.values, [](const SourceValue& value) {
      const RecordedDims shape = value.type.shape.value_or(RecordedDims{});
      return !std::ranges::all_of(shape, [](const std::optional<Sym>& size) { return size.has_value(); }) ||
             (value.type.kind == OPW_SIZE && !value.type.value);
    });
  }

  [[nodiscard]] std::vector<ParsedGuard> parsed_guards() const {
    SizesByText names;
    for (const ProgramInput& input : program_.inputs) {
      const RecordedType& type = program_.values[input.value].type;
      if (type.value) names.emplace(input.name, *type.value);
      for (std::size_t axis = 0; type.shape && axis < type.shape->size(); ++axis) {
        if (const std::optional<Sym> size = (*type.shape)[axis])
          names.emplace(cat(input.name, ".shape[", axis, ']'), *size);
      }
    }
    const bool operators_see_floats = has_sizes_from_floats();
    std::vector<ParsedGuard> guards;
    for (const Guard& guard : program_.assumptions.guards) {
      GuardSyntax form;
      if (const std::optional<Formula> formula = parse_guard(guard.text, names, form)) {
        // An operator has no arithmetic on floats in its guards, unless one of its sizes comes from that.
        const bool has_floats = formula->is_comparison() && !formula->compares_sizes();
        form.needs_python = form.needs_python || (has_floats && !operators_see_floats);
        guards.push_back({*formula, form.needs_python ? true : guard.from_user_code, guard.location, form});
      } else if (guard.from_user_code == false) {
        continue;
      } else if (const std::optional<Formula> fixed = at_example(guard.text)) {
        guards.push_back({*fixed, true, guard.location});
      } else {
        result_.unreadable.push_back(guard.text);
      }
    }
    guards.insert(guards.end(), assertions_.begin(), assertions_.end());
    // A size such as 2*n is even, and the capture took that for granted.
    for (const InputSize& size : sizes_) {
      const Sym again = replace(size.recorded, roots());
      if (size.assumed == size.own && again != size.own && is_about_inputs(formula_of(again))) {
        guards.push_back({compare(again, "==", size.own), std::nullopt, {}});
      }
    }
    return guards;
  }

  /// The file's plain symbols in the own ones.
  [[nodiscard]] Bindings roots() const {
    Bindings plain = result_.recorded_to_own;
    std::erase_if(plain, [&](const auto& entry) { return !is_symbol(Sym(program_.symbols->find(entry.first))); });
    return plain;
  }

  /// Whether it only says that two sizes are one, which `decide_merges` deals with.
  [[nodiscard]] bool is_merge(const Formula& guard) const {
    // An operator that broadcasts raises `a == 1 or a == b` in one piece, and Python code cannot.
    if (guard.op == Op::any)
      return std::ranges::any_of(guard.operands, [&](const Formula& part) { return is_merge(part); });
    try {
      return guard.op == Op::equal && replace(guard, merged_) == truth(true);
    } catch (const Decline&) {
      return false;
    }
  }

  /// PyTorch simplifies a guard with what it has assumed before, and with the belief that no size is 0 or 1.
  bool is_in_context(Sample& sample) const {
    while (sample.guards_held < earlier_.size() && sample.point.holds(earlier_[sample.guards_held]) != false)
      ++sample.guards_held;
    return sample.guards_held == earlier_.size();
  }

  /// How the guard is told if it is kept; none if it is dropped.
  std::optional<Severity> verdict_on(const Formula& guard, const GuardSyntax& form) {
    const SampleList all = samples_.around(guard);
    const SampleList usual = such_that(all, [](const Sample& sample) { return sample.size > 1; });
    const SampleList context = such_that(usual, [&](Sample& sample) { return is_in_context(sample); });
    const SampleList broken = breaking(guard, usual);
    if (broken.empty()) {
      // Only a capture that allowed sizes of 0 and 1 records `n != 1`, and its operators do not.
      if (is_plain(guard) && !breaking(guard, all).empty()) return Severity::warning;
      // The sides of `h*w != 391` pass each other between the samples, and may meet elsewhere.
      const bool may_meet = guard.op == Op::unequal && symbols_in(guard).size() > 1;
      const Formula order = may_meet ? make_formula(Op::less, guard.operands) : truth(true);
      const bool cross = !breaking(order, usual).empty() && !breaking(negation(order), usual).empty();
      return cross && !operators_->explain(order, usual) ? std::optional(Severity::warning) : std::nullopt;
    }
    const auto is_merged = [&](const Sample& sample) {
      const auto follows = [&](const InputSize& size) {
        return sample.point.value(size.own) == sample.point.value(size.assumed);
      };
      return std::ranges::all_of(sizes_, follows);
    };
    // The recorded shapes have one symbol for merged sizes, and the guard may name any of them.
    const auto is_explained = [&](const GuardSyntax& written) {
      return operators_->explain(guard, context, written) ||
             (!is_plain(guard) && operators_->explain(guard, such_that(context, is_merged), written));
    };
    if (accepted(broken, false).empty()) {
      if (is_plain(guard) && !is_explained({}) && !operators_->explain(guard, usual)) return Severity::warning;
      // If a Python branch hides behind the operator's demand, the model must at least fail there.
      return accepted(broken, true).empty() ? std::nullopt : std::optional(Severity::note);
    }
    const SampleList near = accepted(context, false);
    if (is_explained(form) ||
        operators_->explain(guard, breaking(guard, near).empty() ? accepted(usual, false) : near, form))
      return std::nullopt;
    return Severity::warning;
  }

  /// After `x + y`, a branch on y's size is recorded as one on x's. So it must hold for each of the merged sizes.
  void keep_for_merged_sizes(const Formula& guard, const Location& location) {
    if (is_merge(guard)) return;
    const std::vector<Sym> symbols = symbols_in(guard);
    for (const InputSize& size : sizes_) {
      if (std::ranges::count(symbols, size.own) > 0) continue;
      for (const InputSize& other : sizes_) {
        if (other.assumed != size.assumed || std::ranges::count(symbols, other.own) == 0) continue;
        keep(replace(guard, {{other.own.expr()->id, size.own}}), from_branch, Severity::warning, location);
      }
    }
  }

  void decide_guards() {
    for (const auto& [whole, from_user_code, location, form] : parsed_guards()) {
      for (const Formula& guard : whole.op == Op::all ? whole.operands : std::vector{whole}) {
        if (from_user_code == true) {
          keep(guard, from_branch, Severity::warning, location);
          keep_for_merged_sizes(guard, location);
        } else if (from_user_code != false && !is_merge(guard) && std::ranges::count(earlier_, guard) == 0) {
          const std::optional<Severity> verdict = verdict_on(guard, form);
          if (verdict) keep(guard, verdict == Severity::note ? from_operator : from_branch, *verdict, location);
          if (verdict == Severity::warning) keep_for_merged_sizes(guard, location);
        }
        earlier_.push_back(guard);
        result_.comparisons.push_back(guard);
      }
    }
  }

  // Ranges

  /// A bound that the guards give is dealt with as they are. One that the user declared hid the branches outside it.
  void decide_bound(const Formula& bound, Sym size, std::int64_t first_outside) {
    result_.comparisons.push_back(bound);
    const SampleList usual = such_that(samples_.around(bound), [](const Sample& sample) { return sample.size > 1; });
    const SampleList reached =
        such_that(accepted(breaking(bound, usual), true), [&](Sample& sample) { return is_in_context(sample); });
    const SampleList edge = such_that(usual, [&](const Sample& sample) {
      return sample.point.holds(bound) == true || sample.point.value(size) == first_outside;
    });
    if (!reached.empty() && !operators_->explain(bound, edge)) keep(bound, from_range, Severity::warning);
  }

  void decide_ranges() {
    constexpr std::int64_t beyond_any_size = std::int64_t{1} << 32;
    for (const Range& range : program_.assumptions.ranges) {
      const std::optional<Sym> size = substitute(range.symbol, result_.recorded_to_own);
      if (!size) continue;
      // A minimum of 2 is the capture's habit, and says nothing about the program.
      if (range.lowest > 2) decide_bound(compare(*size, ">=", range.lowest), *size, range.lowest - 1);
      if (range.highest < beyond_any_size) decide_bound(compare(*size, "<=", range.highest), *size, range.highest + 1);
    }
  }

  /// The capture asserts that a mask selects no more elements than the largest input within its ranges has.
  void decide_selections() {
    Point largest;
    for (const Range& range : program_.assumptions.ranges) {
      const std::optional<Sym> size = substitute(range.symbol, result_.recorded_to_own);
      if (size && is_symbol(*size) && range.highest < unbounded) largest.set(*size, range.highest);
    }
    for (const InputSize& size : sizes_) {
      if (const std::optional<std::int64_t> most = largest.value(size.assumed)) largest.set(size.own, *most);
    }
    std::vector<Formula> limits;
    for (const SizeFact& fact : trial_->facts) {
      const Formula& formula = fact.formula;
      if (fact.kind == Kind::asserted && std::ranges::count(limits, formula) > 0) result_.assertions.insert(fact.node);
      if (fact.kind != Kind::compared || formula.op != Op::less_or_equal || is_about_inputs(formula)) continue;
      const std::optional<std::int64_t> most = largest.value(formula.operands[1].size);
      if (most && is_symbol(formula.operands[0].size)) limits.push_back(compare(formula.operands[0].size, "<=", *most));
    }
  }

  // Sizes that the capture merged

  [[nodiscard]] std::size_t index_of(Sym own) const {
    return static_cast<std::size_t>(std::ranges::find(sizes_, own, &InputSize::own) - sizes_.begin());
  }

  static void unite(std::vector<std::size_t>& groups, std::size_t a, std::size_t b) {
    const auto [kept, gone] = std::pair(std::min(groups[a], groups[b]), std::max(groups[a], groups[b]));
    std::ranges::replace(groups, gone, kept);
  }

  /// With a named Dim the user declared the equality. Dim.AUTO and Dim.DYNAMIC start at 2.
  [[nodiscard]] bool is_declared(const InputSize& size) const {
    const std::vector<Sym> symbols = symbols_in(size.recorded);
    return std::ranges::any_of(program_.assumptions.ranges, [&](const Range& range) {
      return range.lowest < 2 && std::ranges::count(symbols, range.symbol) > 0;
    });
  }

  void decide_merges() {
    std::vector<std::size_t> compared(sizes_.size());
    std::iota(compared.begin(), compared.end(), 0);
    std::vector<std::size_t> equal = compared;
    for (const SizeFact& fact : facts_) {
      if (fact.formula.op != Op::equal) continue;
      const std::vector<Sym> symbols = symbols_in(fact.formula);
      for (const Sym symbol : symbols) unite(compared, index_of(symbols.front()), index_of(symbol));
      const Formula plain = replace(fact.formula, {});
      if (fact.kind != Kind::enforced || !is_plain(plain) || symbols_in(plain).size() != 2) continue;
      unite(equal, index_of(plain.operands[0].size), index_of(plain.operands[1].size));
    }
    for (std::size_t i = 0; i < sizes_.size(); ++i) {
      InputSize& size = sizes_[i];
      size.group = equal[i];
      if (size.assumed == size.own) continue;
      const std::vector<Sym> roots = symbols_in(size.assumed);
      const auto is_linked = [&](Sym root) { return compared[index_of(root)] == compared[i]; };
      const auto is_read = [&](Sym root) { return reads_.reads(root); };
      const auto meets = [&](Sym root) { return reads_.meet(root, size.own); };
      const Formula same = compare(size.own, "==", size.assumed);
      const SampleList unequal = accepted(breaking(same, samples_.around(same)), true);
      const auto is_same = [&](const Condition& condition) {
        return condition.formula == same || condition.formula == compare(size.assumed, "==", size.own);
      };
      if (const auto branch = std::ranges::find_if(result_.conditions, is_same); branch != result_.conditions.end()) {
        size.tie = *branch;
      } else if (!std::ranges::all_of(roots, is_linked)) {
        const bool expected =
            is_declared(size) || std::ranges::any_of(roots, is_read) || std::ranges::any_of(roots, meets);
        size.tie = Condition{same, {}, std::string(from_merge), expected ? Severity::note : Severity::warning};
      } else if (unequal.empty() || reads_.reads(size.assumed)) {
        // The graph reads a merged size from any one of the inputs, whichever of them the code named.
        size.tie = Condition{same, {}, std::string(from_merge), Severity::note};
      }
    }
  }

  // Sizes that the graph reads

  void decide_reads() {
    std::vector<AmbiguousRead> reads = reads_.ambiguous(merged_);
    std::ranges::copy(reads_.rebound_inputs(merged_), std::back_inserter(reads));
    std::ranges::copy(literal_sizes(program_, registry_, *trial_), std::back_inserter(reads));
    for (const AmbiguousRead& read : reads) {
      if (!is_about_inputs(formula_of(read.actual))) continue;
      const Formula same = compare(read.actual, "==", read.recorded);
      const auto is_possible = [&](Sample& sample) {
        const auto is_met = [&](const Condition& condition) { return sample.point.holds(condition.formula) != false; };
        const auto is_large_enough = [&](const InputSize& size) { return sample.point.value(size.own) >= size.lowest; };
        return std::ranges::all_of(result_.conditions, is_met) && std::ranges::all_of(sizes_, is_large_enough) &&
               (!read.asked_for || accepts(sample, true));
      };
      const SampleList broken = such_that(breaking(same, samples_.around(same)), is_possible);
      const bool only_empty = std::ranges::all_of(broken, [](const Sample* sample) { return sample->size == 0; });
      if (!broken.empty()) keep(same, read.reason, only_empty ? Severity::note : Severity::warning, read.location);
    }
  }

  /// An operator's demand holds on the branch that was captured, so it must not decide whether that branch is taken.
  void keep_conditions_alive() {
    Bindings bounded;
    for (const InputSize& size : sizes_)
      bounded.emplace(size.own.expr()->id, program_.symbols->symbol({}, size.lowest));
    for (const Condition& condition : result_.conditions) {
      if (replace(condition.formula, bounded) != truth(true)) continue;
      for (const Sym symbol : symbols_in(condition.formula)) sizes_[index_of(symbol)].lowest = 0;
    }
  }

  SizeAnalysis& result_;
  std::vector<InputSize>& sizes_;
  const Registry& registry_;
  const Program program_;
  const std::unique_ptr<Lowered> trial_;
  const SizeReads reads_;
  Samples samples_;
  Bindings merged_;  ///< each own symbol as the capture assumed it
  std::map<std::size_t, const SourceNode*> nodes_;
  std::vector<SizeFact> facts_;
  std::vector<Kind> demand_kinds_;  ///< of each of the preconditions
  std::vector<bool> proves_;        ///< likewise: whether smaller sizes can be ruled out by it
  std::vector<ParsedGuard> assertions_;
  std::optional<OperatorGuards> operators_;
  std::vector<Formula> earlier_;  ///< the guards that have been decided
};

}  // namespace

SizeAnalysis analyze_sizes(const Program& program, const Registry& registry, const Target& target,
                           const std::set<std::size_t>& kept) {
  SizeAnalysis analysis = separate_sizes(program);
  try {
    Analysis(program, registry, target, kept, analysis).run();
  } catch (const Decline& decline) {
    throw ExportError(Diagnostic::limit_exceeded,
                      cat("the program's conditions on sizes cannot be worked out: ", decline.what()));
  }
  return analysis;
}

}  // namespace opweave::impl
