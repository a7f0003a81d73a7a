/* A host on the headers of release 0.2, with pack.c linked in. `host OUT` builds relu(bounded(x + bias)) by hand, with
 * no bytes for the bias, and writes it to OUT. */
#include <opweave/host.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "this does not hold: %s\n", what);
  abort();
}
#define REQUIRE(condition) require(condition, #condition)

static void require_json(opw_result* result, const char* part) {
  require(opw_result_ok(result), opw_result_text(result));
  require(strstr(opw_result_json(result), part) != NULL, part);
  opw_result_destroy(result);
}

static const opw_value none = {.kind = OPW_NONE};

static opw_value list(const opw_value* items, uint32_t count) {
  return (opw_value){.kind = OPW_LIST, .count = count, .as.items = items};
}

static opw_value add_node(const opw_api* api, opw_context* cx, const char* op, const opw_type* type, opw_value first,
                          opw_value second) {
  const opw_value by_position = {.kind = OPW_STRING, .as.text = ""};
  const opw_value items[4] = {by_position, first, by_position, second};
  const opw_value arguments = {.kind = OPW_DICT, .count = second.kind == OPW_NONE ? 2 : 4, .as.items = items};
  opw_value result;
  REQUIRE(api->source_value(cx, op, type, -1, &result) == OPW_OK);
  const opw_source_node node = {sizeof(opw_source_node), op, op, arguments, list(&result, 1), none};
  REQUIRE(api->source_node(cx, &node) == OPW_OK);
  return result;
}

static opw_status build(void* data, const opw_api* api, opw_context* cx) {
  (void)data;
  opw_value sizes[2] = {none, {.kind = OPW_INT, .as.i = 3}};
  REQUIRE(api->source_symbol(cx, "rows", 0, INT64_MAX, &sizes[0]) == OPW_OK);
  const opw_type matrix = {sizeof(opw_type), OPW_TENSOR, OPW_F32, list(sizes, 2), none, none, none};
  const opw_type row = {sizeof(opw_type), OPW_TENSOR, OPW_F32, list(sizes + 1, 1), none, none, none};

  opw_value weight;
  opw_value x;
  REQUIRE(api->source_value(cx, "bias", &row, -1, &weight) == OPW_OK);
  REQUIRE(api->source_role(cx, OPW_ROLE_WEIGHT, "bias", weight, none) == OPW_OK);
  REQUIRE(api->source_value(cx, "x", &matrix, -1, &x) == OPW_OK);
  REQUIRE(api->source_role(cx, OPW_ROLE_INPUT, "x", x, none) == OPW_OK);
  x = add_node(api, cx, "aten::add.Tensor", &matrix, x, weight);
  x = add_node(api, cx, "frozen::bounded", &matrix, x, none);
  x = add_node(api, cx, "aten::relu", &matrix, x, none);
  return api->source_role(cx, OPW_ROLE_OUTPUT, "y", x, none);
}

typedef struct {
  int lines;
  int graphs;
} seen;

static void on_log(void* data, opw_log_level level, const char* line) {
  require(level != OPW_LOG_ERROR, line);
  ((seen*)data)->lines += line[0] != '\0';
}
static void on_print(void* data, const char* text) { ((seen*)data)->graphs += strstr(text, "frozen::bounded") != NULL; }

int main(int argc, char** argv) {
  const char* op = NULL;
  REQUIRE(argc == 2 && opw_running_plugin(&op) == NULL);
  opw_exporter* exporter = opw_exporter_create("opset: 11");
  require_json(opw_exporter_problems(exporter), "problems");
  opw_result* result = opw_exporter_add(exporter, opw_pack_entry());
  require(opw_result_ok(result), opw_result_text(result));
  opw_result_destroy(result);
  require_json(opw_exporter_packs(exporter), "3.1");
  require_json(opw_exporter_operators(exporter), "frozen::bounded");
  result = opw_exporter_check(exporter, argv[1]);
  REQUIRE(!opw_result_ok(result));
  opw_result_destroy(result);

  seen state = {0};
  const opw_request request = {
      .size = sizeof(opw_request),
      .build = build,
      .output_path = argv[1],
      .data = &state,
      .options = "{opset: 13, weights: 'frozen:bias', pack_options: {frozen_0_2: {floor: -3}}, print_after: [read]}",
      .log_with_level = on_log,
      .print = on_print};
  result = opw_export(exporter, &request);
  require(opw_result_ok(result), opw_result_text(result));
  REQUIRE(state.lines > 0 && state.graphs == 1);
  puts(opw_result_json(result));
  opw_result_destroy(result);

  require_json(opw_inspect(exporter, &request), "frozen::bounded");
  require_json(opw_explain(exporter, &request), "bounded.c");
  opw_exporter_destroy(exporter);
  return 0;
}
