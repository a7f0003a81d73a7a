// What is fixed about each kind of problem, and the grouping that every form of report shares.
#pragma once

#include <opweave/report.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/location.hpp"

namespace opweave::impl {

struct DiagnosticFacts {
  Diagnostic diagnostic;
  std::string_view id;
  std::string_view name;
  std::string_view cause;
  std::string_view remedy;
};

std::span<const DiagnosticFacts> all_diagnostics();
const DiagnosticFacts& facts_of(Diagnostic diagnostic);

std::string_view severity_name(Severity severity);
std::string_view loss_name(Loss loss);

using ProblemGroup = std::vector<const Problem*>;
/// Problems of one kind with one operator belong together, as do warnings of one kind with none. Errors come last,
/// where a reader of a terminal looks first.
std::vector<ProblemGroup> grouped(const std::vector<Problem>& problems);

/// The message, with the operator in front unless it names it.
std::string headline(const Problem& problem);
/// "largest error 1e-07", or how it differs. Empty if it was not compared.
std::string outcome(const Comparison& comparison);
/// "f32[batch, 3]"
std::string type_text(const Port& port);

}  // namespace opweave::impl
