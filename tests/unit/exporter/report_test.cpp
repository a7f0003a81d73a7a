#include <gtest/gtest.h>

#include <cmath>
#include <opweave/render.hpp>

#include "exporter/report/diagnostics.hpp"
#include "exporter/report/files.hpp"
#include "ir/torch/format.hpp"
#include "support/escape.hpp"
#include "support/json.hpp"

namespace opweave::impl {
namespace {

class Arguments : public testing::Test {
 protected:
  std::string text(const Datum& datum) const { return format_arguments({"op", {{"", datum}}}, program); }
  Datum value(RecordedType type) { return source_datum(program.add_value({"v", std::move(type)})); }
  Datum container(opw_kind kind, const std::vector<Datum>& items) const { return arena.container(kind, items); }

  Program program;
  Arena& arena = *program.arena;
};

TEST_F(Arguments, Literals) {
  EXPECT_EQ(text({}), "None");
  EXPECT_EQ(text(bool_datum(true)), "True");
  EXPECT_EQ(text(int_datum(-3)), "-3");
  EXPECT_EQ(text(float_datum(2)), "2.0");
  EXPECT_EQ(text(float_datum(1e-5)), "1e-05");
  EXPECT_EQ(text(float_datum(-HUGE_VAL)), "-inf");
  EXPECT_EQ(text(float_datum(std::nan(""))), "nan");
  EXPECT_EQ(text(container(OPW_COMPLEX, {float_datum(1), float_datum(-0.5)})), "(1.0-0.5j)");
  EXPECT_EQ(text(dtype_datum(bf16)), "bf16");
  EXPECT_EQ(text(arena.text("it's\n")), R"('it\'s\n')");
}

TEST_F(Arguments, TensorsAndSymbols) {
  const Sym batch = program.symbols->symbol("batch");
  EXPECT_EQ(text(value({OPW_TENSOR, f32, RecordedDims{64, 64, 2}})), "f32[64, 64, 2]");
  EXPECT_EQ(text(value({OPW_TENSOR, i64, RecordedDims{batch * 2, std::nullopt}})), "i64[2*batch, ?]");
  EXPECT_EQ(text(value({OPW_TENSOR, boolean, RecordedDims{}})), "bool[]");
  EXPECT_EQ(text(value({OPW_TENSOR})), "Tensor[...]");
  EXPECT_EQ(text(value({OPW_SEQUENCE, f32})), "Sequence(f32[...])");
  EXPECT_EQ(text(value({.kind = OPW_SIZE, .value = batch})), "SymInt(batch)");
  EXPECT_EQ(text(size_datum(batch)), "SymInt(batch)");
  EXPECT_EQ(text(value({OPW_NUMBER, f64})), "SymFloat(v)");
  EXPECT_EQ(text(value({OPW_NUMBER, boolean})), "SymBool(v)");
  EXPECT_EQ(text(value({})), "%v");
  EXPECT_EQ(text(handle(OPW_BLOCK, 0)), "<graph of 0 nodes>");
}

TEST_F(Arguments, Containers) {
  const Datum tuple = container(OPW_TUPLE, {value({OPW_TENSOR, f16, RecordedDims{1}})});
  const Datum dict =
      container(OPW_DICT, {arena.text("a"), container(OPW_LIST, {tuple, {}}), int_datum(1), container(OPW_TUPLE, {})});
  EXPECT_EQ(format_arguments({"op", {{"x", dict}, {"dim", int_datum(1)}}}, program),
            "x={'a': [(f16[1],), None], 1: ()}, dim=1");
}

TEST_F(Arguments, LongOnesAreCutShort) {
  EXPECT_EQ(text(arena.list(std::vector(100, int_datum(7)))), "[7, 7, 7, 7, 7, 7, 7, 7, ... 92 more]");
  EXPECT_EQ(text(arena.text(std::string(79, 'a') + "éé")), "'" + std::string(79, 'a') + "'... (83 bytes)");
  Datum nested = int_datum(1);
  for (int i = 0; i < 50; ++i) nested = container(OPW_LIST, {nested});
  EXPECT_EQ(text(nested), "[[[[[[[... 1 more]]]]]]]");
}

TEST(Escape, EachFormKeepsNamesAsText) {
  const std::string name = "é<\"\x1b\xc2\x9b\xe2\x80\xae\xff\xc0\x80\xe2";
  EXPECT_EQ(printable(name), R"(é<"\x1b\u009b\u202e\xff\xc0\x80\xe2)");
  EXPECT_EQ(json_text(name), R"("\u00e9<\"\u001b\u009b\u202e\ufffd\ufffd\ufffd\ufffd")"
                             "\n");
  EXPECT_EQ(html_text("<a href='x'>&\r"), R"(&#60;a href=&#39;x&#39;&#62;&#38;\x0d)");
  EXPECT_EQ(uri_of("/my models/é#.py"), "file:///my%20models/%C3%A9%23.py");
  EXPECT_EQ(uri_of("C:\\work\\m.py"), "C%3A%5Cwork%5Cm.py");
  EXPECT_EQ(uri_of("javascript:x"), "javascript%3Ax");
}

TEST(JsonText, HasNullForWhatIsNotFinite) {
  EXPECT_EQ(json_text(without_nulls({{"a", HUGE_VAL}, {"b", Json()}})), "{\n  \"a\": null\n}\n");
}

TEST(Diagnostics, EveryKindHasItsOwnFacts) {
  for (int i = 0; i <= static_cast<int>(Diagnostic::not_compared); ++i) {
    EXPECT_EQ(facts_of(static_cast<Diagnostic>(i)).diagnostic, static_cast<Diagnostic>(i));
  }
}

TEST(Terminal, EachLossHasItsWord) {
  const RuleInfo rule{"aten::add.Tensor", "npu", 13, false};
  for (const auto& [loss, word] : {std::pair(Loss::opset, "opset"),
                                   {Loss::blacklist, "blacklist"},
                                   {Loss::schema, "schema"},
                                   {Loss::declined, "declined"},
                                   {Loss::denied, "denied"},
                                   {Loss::switched_off, "switched-off"},
                                   {Loss::outranked, "outranked"}}) {
    EXPECT_EQ(to_text(Attempt{rule, loss, "why"}),
              std::string("aten::add.Tensor (npu, since 13, custom) [") + word + "] why");
  }
}

Report refusal() {
  Report report;
  for (int i = 0; i < 7; ++i) {
    report.problems.push_back({.id = Diagnostic::no_rule,
                               .message = "no rule takes aten::f",
                               .op = "aten::f",
                               .arguments = "self=f32[2]",
                               .location = {"f_" + std::to_string(i), "body", "model.py", 12, "y = f(x)"},
                               .rules_tried = {{{"aten::f", "opset10", 11, true}, Loss::opset, "needs opset 11"}},
                               .next_steps = {"try this:\n  opset: 11"}});
  }
  report.problems.push_back({.id = Diagnostic::state, .severity = Severity::warning, .message = "it has state"});
  return report;
}

TEST(Terminal, GroupsProblemsByOperator) {
  EXPECT_EQ(to_text(refusal()), R"(warning[OW103 state]: it has state
error[OW007 no-rule]: no rule takes aten::f (7 nodes)
  --> model.py:12, in body, node f_0
   |  y = f(x)
  arguments: self=f32[2]
  tried: aten::f (opset10, since 11, built in) [opset] needs opset 11
  also at: model.py:12, in body, node f_1
  also at: model.py:12, in body, node f_2
  also at: model.py:12, in body, node f_3
  also at: model.py:12, in body, node f_4
  also at: 2 more places
  help: try this:
          opset: 11
)");
  EXPECT_NE(to_text(refusal(), {.exhaustive = true}).find("node f_6"), std::string::npos);
}

TEST(Terminal, CutsShortManyWarningsOfOneKind) {
  const std::vector<Problem> problems(5, {.id = Diagnostic::state, .severity = Severity::warning, .message = "m"});
  const std::string line = "warning[OW103 state]: m\n";
  EXPECT_EQ(to_text(problems), line + line + line + "  and 2 more of this kind\n");
  EXPECT_EQ(to_text(problems, {.exhaustive = true}).size(), 5 * line.size());
}

TEST(Html, SurvivesAnEndlessModulePath) {
  Report report = refusal();
  for (int i = 0; i < 20000; ++i) report.problems[0].location.module_path += ".m";
  EXPECT_TRUE(to_html(report).ends_with("</html>\n"));
}

}  // namespace
}  // namespace opweave::impl
