#include "exporter/report/diagnostics.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <opweave/render.hpp>
#include <tuple>

#include "support/escape.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

using enum Diagnostic;

// Ids are public: add new ones, and never renumber.
constexpr auto diagnostics = std::to_array<DiagnosticFacts>({
    {bad_config, "OW001", "bad-config", "A flag or the config is wrong, whatever the model.",
     "Correct the option that the message names."},
    {missing_pack, "OW002", "missing-pack", "A named pack is not found, or no opset pack covers the opset.",
     "Give the pack's folder with --plugin-dir, or choose an opset that `opweave packs` shows as covered."},
    {skipped_plugin, "OW003", "skipped-plugin", "A library in a plugin folder could not be used.",
     "Remove it from the folder, or get a build of it for this version of opweave."},
    {faulty_pack, "OW004", "faulty-pack",
     "A pack threw, emitted an invalid node, gave a result of the wrong type, or ties with another pack.",
     "Report it to the pack's author. Meanwhile, --disable switches the rule or the pack off."},
    {unreadable_model, "OW005", "unreadable-model", "The input is missing, damaged, or not a saved program.",
     "Save the model again with torch.export.save, or repeat the download."},
    {unknown_operator, "OW006", "unknown-operator", "No pack that is switched on declares the operator.",
     "Switch on a pack that has it, add a rule to the config, or cut the model before it with --cut."},
    {no_rule, "OW007", "no-rule", "Every rule for the operator was rejected.",
     "Read why each was rejected: a higher opset, another profile or a static size often lets one run."},
    {blacklisted, "OW008", "blacklisted", "The operator's older rules are superseded, and there is no newer one.",
     "Choose an opset below the blacklist entry's, or add a rule for this opset."},
    {unclear_write, "OW009", "unclear-write", "The program writes in place, and what the write reaches cannot be told.",
     "Use the out-of-place operator on that line, or clone the tensor first."},
    {bad_interface, "OW010", "bad-interface", "The model does not allow a size, a name or a cut that was asked for.",
     "Compare the option with the model's inputs, outputs and modules."},
    {profile_violation, "OW011", "profile-violation", "The graph as a whole breaks the profile.",
     "Make the dynamic sizes static with --shape, change the model, or choose another profile."},
    {limit_exceeded, "OW012", "limit-exceeded", "The input passes a limit on size or nesting.",
     "The limits lie far above real models: check where the file came from."},
    {write_failed, "OW013", "write-failed", "The model or a report could not be written.",
     "Check the folder, its permissions and the free space."},
    {verification_failed, "OW014", "verification-failed",
     "The result did not run, or its values differ from the expected ones.",
     "Check that the data belongs to this model, then look at the first layer that diverges and its rule."},
    {cancelled, "OW015", "cancelled", "The export was interrupted.", "Run it again. An older output is untouched."},
    {internal_error, "OW016", "internal-error", "opweave itself is at fault, or ran out of memory.",
     "Report it, with the message and if possible the model."},
    {rewrite_failed, "OW017", "rewrite-failed",
     "The model cannot be quantized as asked, or another pack that rewrites the whole graph has refused it.",
     "Act on the message: it names the weight, the calibration data, or what the opset or the profile lacks."},
    {rule_warning, "OW101", "rule-warning", "A rule wants something known, such as a layer in training mode.",
     "Act on the message, for example by calling model.eval() before capture."},
    {shape_assumption, "OW102", "shape-assumption",
     "The model is right only for some inputs, as after a Python branch on a size. A run outside that condition fails.",
     "Fix the sizes with --shape, capture an example from the other side, or replace the branch by torch.cond."},
    {state, "OW103", "state", "The program writes to a buffer or an input, whose new value became an output.",
     "Feed that output back in on the next run if the state should carry over."},
    {unused_input, "OW104", "unused-input", "Nothing uses an input. It stays in the model's interface.",
     "Feed it any value of its type, or remove it from the module's forward."},
    {not_compared, "OW105", "not-compared", "The result ran, but there were no values to compare it with.",
     "Give PyTorch's outputs with --verify-data."},
});

}  // namespace

std::span<const DiagnosticFacts> all_diagnostics() { return diagnostics; }

const DiagnosticFacts& facts_of(Diagnostic diagnostic) {
  for (const DiagnosticFacts& facts : diagnostics) {
    if (facts.diagnostic == diagnostic) return facts;
  }
  return diagnostics[static_cast<std::size_t>(internal_error)];
}

std::vector<ProblemGroup> grouped(const std::vector<Problem>& problems) {
  std::vector<ProblemGroup> groups;
  std::map<std::tuple<Diagnostic, Severity, std::string_view>, std::size_t> positions;
  for (const Problem& problem : problems) {
    std::size_t position = groups.size();
    if (!problem.op.empty() || problem.severity != Severity::error) {
      position = positions.try_emplace({problem.id, problem.severity, problem.op}, position).first->second;
    }
    if (position == groups.size()) groups.emplace_back();
    groups[position].push_back(&problem);
  }
  std::ranges::stable_sort(groups, {}, [](const ProblemGroup& group) { return group.front()->severity; });
  return groups;
}

std::string headline(const Problem& problem) {
  return problem.message.find(problem.op) == std::string::npos ? cat(problem.op, ": ", problem.message)
                                                               : problem.message;
}

std::string outcome(const Comparison& comparison) {
  if (!comparison.compared || !comparison.detail.empty()) return comparison.detail;
  const std::string similarity = rounded_text(comparison.cosine, 6);
  const std::string cosine = similarity == "1" ? "" : ", cosine similarity " + similarity;
  return "largest error " + rounded_text(comparison.largest_error, 3) + cosine;
}

std::string type_text(const Port& port) { return cat(port.dtype, '[', join(port.shape, ", "), ']'); }

std::string_view severity_name(Severity severity) {
  if (severity == Severity::note) return "note";
  return severity == Severity::warning ? "warning" : "error";
}

std::string_view loss_name(Loss loss) {
  switch (loss) {
    case Loss::opset:
      return "opset";
    case Loss::blacklist:
      return "blacklist";
    case Loss::schema:
      return "schema";
    case Loss::declined:
      return "declined";
    case Loss::denied:
      return "denied";
    case Loss::switched_off:
      return "switched-off";
    case Loss::outranked:
      return "outranked";
  }
  return "?";
}

}  // namespace opweave::impl
