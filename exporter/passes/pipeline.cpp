// The order of the passes. No other file knows it.
#include "exporter/passes/pipeline.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>

#include "exporter/passes/common/deferred.hpp"
#include "exporter/passes/lower/weight_inputs.hpp"
#include "ir/onnx/print.hpp"
#include "ir/onnx/verify.hpp"
#include "ir/torch/print.hpp"
#include "ir/torch/verify.hpp"
#include "support/cancellation.hpp"
#include "support/escape.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

// Once for each export, after "read".
constexpr auto torch_passes = std::to_array<Pass<Program>>({
    {"bind-weights", bind_weights},
    {"specialize-inputs", specialize_inputs},
    {"select-outputs", select_outputs},
    {"functionalize", functionalize},
    {"drop-updates", drop_updates},
    {"vectorize", vectorize},
    {"match-patterns", match_patterns},
});

bool rewrite_graph(Model& model, PassContext& cx);
bool rewrite_and_optimize(Model& model, PassContext& cx);
bool rewrite_float16(Model& model, PassContext& cx);

// For each opset that is tried, after "lower". Until their end, nodes that the target does not take may be deferred.
constexpr auto early_onnx_passes = std::to_array<Pass<Model>>({
    {"widen-bfloat16", widen_bfloat16},
    {"optimize", optimize},
    {"rename", rename_ports},
    {"rewrite-graph", rewrite_graph},
    {"rewrite", rewrite_and_optimize},
    {"workarounds", apply_workarounds},
    {"float16", convert_to_float16},
    {"rewrite-float16", rewrite_float16},
});

// Only for the model that verification runs in place of one with a vendor's operators.
constexpr Pass<Model> expand_pass{"expand-vendor-operators", expand_vendor_operators};

constexpr auto late_onnx_passes = std::to_array<Pass<Model>>({
    {"int32", convert_ports_to_int32},
    {"separate-outputs", separate_outputs},
    {"metadata", add_metadata},
    {"legalize", legalize},
    {"separate-zero-points", separate_zero_points},
    {"check-legality", check_legality},
    {"standard-domain", restore_standard_domain},
    {"rename-axes", rename_axes},
    {"drop-weights", drop_weights},
    {"extract-functions", extract_functions},
});

// The passes of "optimize": the first three once, and the others in rounds.
constexpr Pass<Model> unshare_pass{"unshare-subgraphs", unshare_subgraphs};
constexpr Pass<Model> dce_pass{"dce", eliminate_dead_code};
constexpr Pass<Model> merge_pass{"merge-constants", merge_constants};
constexpr Pass<Model> fold_pass{"fold-constants", fold_constants};
constexpr Pass<Model> canonicalize_pass{"canonicalize", canonicalize};

using Clock = std::chrono::steady_clock;

void log_time(std::string_view name, Clock::time_point start, const PassContext& cx) {
  if (!cx.callbacks.log_with_level) return;
  const std::chrono::duration<double, std::milli> elapsed = Clock::now() - start;
  cx.callbacks.log_with_level(LogLevel::debug,
                              cat("the pass ", name, " took ", rounded_text(elapsed.count(), 3), " ms"));
}

template <class Ir>
void after_pass(std::string_view name, const Ir& ir, bool changed, const PassContext& cx) {
  const auto asks_for = [&](std::string_view word) { return std::ranges::count(cx.config.print_after, word) > 0; };
  if (cx.callbacks.print && (asks_for(name) || (changed && asks_for("all")))) {
    cx.callbacks.print(cat("# after ", name, '\n', graph_text(ir)));
  }
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets it
  if (!changed || std::getenv("OPWEAVE_VERIFY_IR") == nullptr) return;
  try {
    verify_graph(ir);
  } catch (const PluginError& error) {
    throw ExportError(Diagnostic::internal_error,
                      cat("the graph is malformed after the pass ", name, ": ", error.what()));
  }
}

template <class Ir>
bool run_pass(const Pass<Ir>& pass, Ir& ir, PassContext& cx) {
  check_cancellation();
  const Clock::time_point start = Clock::now();
  const bool changed = pass.run(ir, cx);
  if (changed) log_time(pass.name, start, cx);
  after_pass(pass.name, ir, changed, cx);
  return changed;
}

/// What a rewrite emits must be legal, unless it folds.
bool rewrite_strictly(Model& model, PassContext& cx) {
  if (cx.deferral != nullptr) cx.deferral->only_constants = true;
  const bool changed = apply_rewrites(model, cx);
  if (cx.deferral != nullptr) cx.deferral->only_constants = false;
  return changed;
}

bool rewrite_and_optimize(Model& model, PassContext& cx) { return rewrite_strictly(model, cx) && optimize(model, cx); }

/// For where the whole optimizer would undo what a pass has arranged.
bool fold_only(Model& model, PassContext& cx) {
  for (const Pass<Model>& pass : {dce_pass, fold_pass, dce_pass}) run_pass(pass, model, cx);
  cx.optimizer.reset();
  return true;
}

/// Such a rewrite chooses its forms by what the target takes, so nothing is deferred.
bool rewrite_graph(Model& model, PassContext& cx) {
  cx.target.defer(nullptr);
  const bool changed = apply_graph_rewrites(model, cx);
  cx.target.defer(cx.deferral);
  return changed && fold_only(model, cx);
}

/// For kernels that exist only in float16.
bool rewrite_float16(Model& model, PassContext& cx) {
  return cx.config.float16 && rewrite_strictly(model, cx) && fold_only(model, cx);
}

}  // namespace

bool optimize(Model& model, PassContext& cx) {
  // Each round is linear. Real models need two or three; the limit keeps any other from taking long.
  constexpr int most_rounds = 6;
  for (const Pass<Model>& pass : {unshare_pass, dce_pass, merge_pass}) run_pass(pass, model, cx);
  bool changed = cx.config.optimize;
  for (int round = 0; changed && round < most_rounds; ++round) {
    run_pass(fold_pass, model, cx);
    run_pass(dce_pass, model, cx);
    changed = run_pass(canonicalize_pass, model, cx);
    run_pass(dce_pass, model, cx);
  }
  cx.optimizer.reset();
  return true;
}

void run_torch_passes(Program& program, PassContext& cx) {
  after_pass("read", program, true, cx);
  for (const Pass<Program>& pass : torch_passes) run_pass(pass, program, cx);
}

std::unique_ptr<Lowered> run_onnx_passes(const Program& program, const Config& config, const Registry& registry,
                                         const Target& target, const Callbacks& callbacks,
                                         const PipelineOptions& options) {
  const auto context = [&](Lowered& lowered, const Target& current, Deferral* deferral) {
    return PassContext{.config = config,
                       .registry = registry,
                       .target = current,
                       .problems = lowered.problems,
                       .callbacks = callbacks,
                       .program = &program,
                       .lowered = &lowered,
                       .deferral = deferral,
                       .explains = options.record_dispatches,
                       .calibrate = options.calibrate};
  };
  std::unique_ptr<Lowered> result = convert_deferring(registry, target, [&](Deferral* deferral) {
    const Clock::time_point start = Clock::now();
    std::unique_ptr<Lowered> lowered = lower_with_weight_inputs(program, registry, target, config,
                                                                {.record_dispatches = options.record_dispatches,
                                                                 .source_lines = config.source_lines,
                                                                 .drop_unused_unknowns = !config.cut.empty(),
                                                                 .runtime_checks = config.runtime_checks});
    if (!lowered->refused.empty()) return lowered;
    PassContext cx = context(*lowered, target, deferral);
    log_time("lower", start, cx);
    after_pass("lower", lowered->model, true, cx);
    for (const Pass<Model>& pass : early_onnx_passes) run_pass(pass, lowered->model, cx);
    return lowered;
  });
  if (!result->refused.empty()) return result;
  PassContext cx = context(*result, options.expand_for != nullptr ? *options.expand_for : target, nullptr);
  if (options.expand_for != nullptr) run_pass(expand_pass, result->model, cx);
  for (const Pass<Model>& pass : late_onnx_passes) run_pass(pass, result->model, cx);
  return result;
}

void check_pass_names(const Config& config) {
  std::vector<std::string> names{"all", "read"};
  for (const auto& pass : torch_passes) names.emplace_back(pass.name);
  names.emplace_back("lower");
  for (const auto& pass : early_onnx_passes) names.emplace_back(pass.name);
  for (const auto& pass : late_onnx_passes) names.emplace_back(pass.name);
  for (const auto& pass : {unshare_pass, dce_pass, merge_pass, fold_pass, canonicalize_pass})
    names.emplace_back(pass.name);
  for (const std::string& name : config.print_after) {
    if (std::ranges::count(names, name) > 0) continue;
    throw ExportError(Diagnostic::bad_config, cat("--print-after: there is no pass '", name, "' among ",
                                                  join(names, ", "), suggestion(name, names)));
  }
}

}  // namespace opweave::impl
