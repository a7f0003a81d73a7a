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

TEST_F(ConfigFile, InvisibleMistakesAreNamed) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"shapes:\n\tx: [1]\n", "2: this line is indented with a tab"},
           {"opset: 13\ndeny:\n\t- Neg\n", "3: this line is indented with a tab"},
           {"shapes:\n  x: [1]\n\ty: [1]\n", "3: this line is indented with a tab"},
           {"shapes:\n\u00a0\u00a0x: [1]\n", "2: there is a no-break space"},
           {"opset:\u00a013\n", "1: there is a no-break space"},
           {"opset:\u00a013\ndeny: Neg\n", "1: there is a no-break space"},
           {"deny:\n  -\u00a0Neg\n", "2: there is a no-break space"},
           {"opset: 13\n\ufeffdeny: Neg\n", "2: there is a byte order mark"},
           {"\nmetadata: {size: gro\xDF}\n", "2: this text is not UTF-8"},
           {"metadata:\n  a: 1\n  a: 2\n", "3: 'a' is given twice"},
           {"opset: 13\n---\nopset: 14\n", "3: 'opset' is given twice"},
           {"rules: &a [*a]\n", "1: values are nested"}}) {
    EXPECT_TRUE(mistake(text).starts_with(cause)) << text << " gave " << mistake(text);
  }
}

TEST_F(ConfigFile, TextArrivesAsUtf8) {
  EXPECT_EQ(load(R"(metadata: {note: "à\_10\_kHz\N"})").metadata.at("note"), "à\u00a010\u00a0kHz\u0085");
  EXPECT_EQ(load("metadata: {note: 10\u00a0kHz}  # gro\xDF").metadata.at("note"), "10\u00a0kHz");
  std::string wide = "\xFF\xFE";
  for (const char letter : std::string("metadata: {a: \xE9}")) wide += {letter, '\0'};
  EXPECT_EQ(load(wide).metadata.at("a"), "é");
  EXPECT_EQ(load("opset: 13\n---\ndeny: Neg\n").deny, Texts{"Neg"});
}

TEST_F(ConfigFile, ListsDoNotRunTogether) {
  EXPECT_EQ(load("metadata: {labels: [cat, dog]}").metadata.at("labels"), "cat,dog");
  EXPECT_NE(mistake("metadata: {labels: ['cat, tabby', dog]}").find("'cat, tabby' holds a comma"), std::string::npos);
  EXPECT_EQ(load("rename_outputs: {0: 'a,1=b'}").rename_outputs.at("0"), "a,1=b");
  EXPECT_NE(mistake("rename_outputs: {0: [a, b]}"), "no mistake");
  EXPECT_NE(mistake("shapes: {x: [null, 3]}").find("a name, such as batch"), std::string::npos);
}

TEST(ConfigSet, SizesAsPeopleTypeThem) {
  Config config;
  for (const char* shape : {R"(x="1",n)", "x='1', 'n'", R"(x="1,n")", "x='[1, n]'", "x=(1, n,)", "y=2,x=1,n"}) {
    config.shapes.clear();
    config.set("shapes", {shape});
    EXPECT_EQ(config.shapes.at("x"), (Texts{"1", "n"})) << shape;
  }
  config.set("shapes", {"x=2*b,past + 1,größe,长度,2 * (b + 1)"});
  EXPECT_EQ(config.shapes.at("x"), (Texts{"2*b", "past + 1", "größe", "长度", "2 * (b + 1)"}));
  for (const char* shape : {"x=１,3", "x=1，3", "x=“1”", "x=\u00a01", "x=٣", "x=None", "x=?", "x=2*3", "x=1e3", "x=\"1",
                            "x=torch.Size([1,3])", "x=n;3"}) {
    EXPECT_THROW(config.set("shapes", {shape}), ConfigError) << shape;
  }
}

TEST(ConfigSet, PairsAreSplitOrRefused) {
  Config config;
  config.set("rename_outputs", {"0=boxes, 1=scores"});
  EXPECT_EQ(config.rename_outputs, (std::map<std::string, std::string>{{"0", "boxes"}, {"1", "scores"}}));
  EXPECT_THROW(config.set("rename_outputs", {"0=boxes,scores"}), ConfigError);
  EXPECT_THROW(config.set("rename_outputs", {"0=a", "0=b"}), ConfigError);
  EXPECT_THROW(config.set("cut", {","}), ConfigError);
  EXPECT_THROW(config.set("reports", {"a.html,b.sarif"}), ConfigError);
  for (const char* number : {"-1", "nan", "0,1", ""}) EXPECT_THROW(config.set("verify_rtol", {number}), ConfigError);
  EXPECT_THROW(config.set("verify_cosine", {"99"}), ConfigError);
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
