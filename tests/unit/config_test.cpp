#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <opweave/config.hpp>

namespace opweave {
namespace {

namespace fs = std::filesystem;
using Texts = std::vector<std::string>;

class ConfigFile : public testing::Test {
 protected:
  void SetUp() override { fs::create_directories(folder); }
  void TearDown() override { fs::remove_all(folder); }

  [[nodiscard]] Config load(const std::string& text) const {
    std::ofstream(folder / "export.yaml", std::ios::binary) << text;
    return Config::load(folder / "export.yaml");
  }
  /// The message, from the line number on.
  [[nodiscard]] std::string mistake(const std::string& text) const {
    try {
      (void)load(text);
    } catch (const ConfigError& error) {
      return std::string(error.what()).substr((folder / "export.yaml:").string().size());
    }
    return "no mistake";
  }

  fs::path folder = fs::temp_directory_path() / ("opweave config " + std::to_string(getpid()));
};

TEST_F(ConfigFile, EquivalentSpellingsAgree) {
  for (const char* text : {"opset: 13\npacks: [a]\nexternal_data: true\n",
                           "\xEF\xBB\xBFopset: 13\r\npacks:\r\n  - a\r\nexternal_data: yes\r\n",
                           "---\nopset: \"13\"  # quoted\npack: a\nexternal-data: 'True'\n...\n",
                           R"({"opset": 13, "packs": ["a"], "external_data": true})"}) {
    const Config config = load(text);
    EXPECT_EQ(config.opset, 13) << text;
    EXPECT_EQ(config.packs, Texts{"a"}) << text;
    EXPECT_TRUE(config.external_data) << text;
  }
}

TEST_F(ConfigFile, ShapesHaveThreeSpellings) {
  for (const char* text :
       {"shapes: {x: [batch, 3]}", "shapes:\n  x: batch, 3", "shape: x=batch,3", "shapes: ['x=[batch, 03]']"}) {
    EXPECT_EQ(load(text).shapes.at("x"), (Texts{"batch", "3"})) << text;
  }
  EXPECT_EQ(load("shapes: {0: []}").shapes.at("0"), Texts{});
  EXPECT_EQ(load("dtypes: {x: torch.float16}").dtypes.at("x"), "f16");
}

TEST_F(ConfigFile, NothingGivesTheDefaults) {
  for (const char* text : {"", "# a comment\n", "opset:\npacks: []\n"}) {
    EXPECT_FALSE(load(text).opset.has_value());
    EXPECT_EQ(load(text).profile, "onnxruntime");
  }
}

TEST_F(ConfigFile, PathsStartAtTheFile) {
  const Config config = load("plugin_dirs: [packs, /opt/packs]\nprofile: npu.yaml\nreport: out.sarif\n");
  EXPECT_EQ(config.plugin_dirs, (std::vector<fs::path>{folder / "packs", "/opt/packs"}));
  EXPECT_EQ(config.profile, folder / "npu.yaml");
  EXPECT_EQ(config.reports.at(0), folder / "out.sarif");
  EXPECT_EQ(load("profile: onnx").profile, "onnx");
}

TEST_F(ConfigFile, RulesStayYaml) { EXPECT_EQ(load("rules:\n  - op: my::f\n").rules, "- op: my::f"); }

TEST_F(ConfigFile, MistakesHaveTheirLine) {
  EXPECT_EQ(mistake("opset: 13\nprofle: onnx\n"), "2: unknown key 'profle'; did you mean 'profile'?");
  EXPECT_EQ(mistake("opset_version: 13"), "1: unknown key 'opset_version'; did you mean 'opset'?");
  EXPECT_EQ(mistake("\nopset: 13.5"), "2: opset: '13.5' is neither an opset's number nor 'lowest'");
  EXPECT_EQ(mistake("opset: [13]"), "1: opset: expected a single value, not a list");
  EXPECT_EQ(mistake("opset: 13\nopset: 14"), "2: 'opset' is given twice");
  EXPECT_EQ(mistake("verify: maybe"), "1: verify: 'maybe' is neither true nor false");
  EXPECT_EQ(mistake("- opset"), "1: a config holds keys and values, such as 'opset: 17'");
  EXPECT_TRUE(mistake("opset: 13\npacks: a: b\n").starts_with("2: not valid YAML"));
  EXPECT_NE(mistake("packs: " + std::string(5000, '[')), "no mistake");
  EXPECT_THROW(Config::load(folder / "absent.yaml"), ConfigError);
  EXPECT_THROW(Config::load(folder), ConfigError);
}

TEST_F(ConfigFile, FlagsBeatIt) {
  Config config = load("opset: lowest\ndeny: [Abs]\nplugin_dirs: /a\nfloat16: true\nshapes: {x: [1], y: [2]}");
  EXPECT_TRUE(config.lowest_opset);
  config.set("opset", {"11"});
  config.set("deny", {"Neg"});
  config.set("plugin_dirs", {"/b"});
  config.set("float16", {"false"});
  config.set("shapes", {"x=n"});
  EXPECT_EQ(config.opset, 11);
  EXPECT_FALSE(config.lowest_opset);
  EXPECT_EQ(config.deny, Texts{"Neg"});
  EXPECT_EQ(config.plugin_dirs, (std::vector<fs::path>{"/b", "/a"}));
  EXPECT_FALSE(config.float16);
  EXPECT_EQ(config.shapes, (std::map<std::string, Texts>{{"x", {"n"}}, {"y", {"2"}}}));
}

TEST(ConfigSet, RefusesMalformedValues) {
  Config config;
  for (const char* shape : {"x", "=1", "x=-1", "x=1.5", "x=1,,2", "x=1x3", "x=99999999999999999999"}) {
    EXPECT_THROW(config.set("shapes", {shape}), ConfigError) << shape;
  }
  EXPECT_THROW(config.set("dtypes", {"x=f33"}), ConfigError);
  EXPECT_THROW(config.set("reports", {"report.txt"}), ConfigError);
  EXPECT_THROW(config.set("output", {""}), ConfigError);
}

}  // namespace
}  // namespace opweave
