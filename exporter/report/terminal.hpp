// A report as a compiler would print it. These are behind the functions of <opweave/render.hpp>.
#pragma once

#include <opweave/render.hpp>

namespace opweave::impl {

std::string rule_text(const RuleInfo& rule);
std::string attempt_text(const Attempt& attempt);
std::string problems_text(const std::vector<Problem>& problems, TextStyle style = {});
std::string report_text(const Report& report, TextStyle style = {});

}  // namespace opweave::impl
