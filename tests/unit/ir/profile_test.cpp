#include "ir/legality/profile.hpp"

#include <gtest/gtest.h>

#include "ir/legality/denial.hpp"

namespace opweave::impl {
namespace {

Profile from_pack(const std::string& yaml) {
  Config config;
  config.profile = "board";
  return load_profile(config, {.profiles = {{"board", {yaml}}}});
}

std::string complaint(const std::string& yaml) {
  try {
    from_pack(yaml);
  } catch (const ExportError& stop) {
    EXPECT_EQ(stop.id(), Diagnostic::bad_config);
    return stop.what();
  }
  return "";
}

TEST(Profile, EveryShippedDenialNamesWhatOnnxHas) {
  for (const std::string& name : shipped_profiles()) {
    Config config;
    config.profile = name;
    const Profile profile = load_profile(config, {});
    for (const auto& [op, denial] : profile.denials->by_op) {
      EXPECT_NO_THROW(validate(denial)) << name << ": " << op;
    }
  }
}

TEST(Profile, ExtendsAnother) {
  const Profile profile = from_pack("{deny: [Abs: too slow], max_rank: 4, extends: horizon}");
  EXPECT_EQ(profile.name, "board");
  EXPECT_EQ(profile.highest_opset, 11);
  EXPECT_EQ(profile.highest_rank, 4);
  EXPECT_TRUE(profile.fixed_shapes);
  EXPECT_TRUE(profile.denials->allowed.has_value());
  EXPECT_EQ(std::prev(profile.denials->by_op.upper_bound("Abs"))->second.reason, "too slow");
}

TEST(Profile, TheIrVersionLimitsTheOpset) {
  EXPECT_EQ(from_pack("max_ir: 7").highest_opset, 14);
  EXPECT_EQ(from_pack("opsets: 7-12").lowest_opset, 9);
}

TEST(Profile, SaysWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"{opsets: 15-18, max_ir: 7}", "impossible: opset 15 needs IR version 8"},
      {"opsets: 5-8", "none of the opsets 5-8"},
      {"opsets: 18-11", "a rising range"},
      {"deny: [Abs]\ndeny: [Neg]", "'deny' is given twice"},
      {"max_rank: 0", "above 0"},
      {"fixed_shape: true", "did you mean 'fixed_shapes'"},
      {"deny: Abs", "takes a list"},
      {"deny: [Einsm]", "did you mean 'Einsum'"},
      {"allow: [Convv]", "did you mean 'Conv'"},
      {"deny: [Resize mod=cubic]", "did you mean 'mode'"},
      {"deny: [Abs T=float]", "dtypes such as f32"},
      {"deny: [Abs f32]", "is not KEY=VALUE"},
      {"extends: tensorrtt", "did you mean 'tensorrt'"},
      {"extends: board", "without end"},
      {"[", "in the profile board"},
      {"", "not a map"},
  };
  for (const auto& [yaml, expected] : cases) {
    EXPECT_NE(complaint(yaml).find(expected), std::string::npos) << yaml << " gave: " << complaint(yaml);
  }
}

}  // namespace
}  // namespace opweave::impl
