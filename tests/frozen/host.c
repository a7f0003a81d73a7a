/* A host on the headers of release 0.1, with pack.c linked in. `host OUT` builds -relu(2.5 * (x + bias)) by hand, and
 * writes it to OUT. */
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

static void require_ok(opw_result* result) {
  require(opw_result_ok(result), opw_result_text(result));
  opw_result_destroy(result);
}

static const opw_value none = {.kind = OPW_NONE};
static const float bias[3] = {1, -2, 3};

static const char* read_bias(void* data, uint64_t offset, void* out, uint64_t length) {
  (void)data;
  memcpy(out, (const char*)bias + offset, length);
  return NULL;
}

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
  REQUIRE(api->source_symbol(cx, "rows", 1, INT64_MAX, &sizes[0]) == OPW_OK);
  const opw_type matrix = {sizeof(opw_type), OPW_TENSOR, OPW_F32, list(sizes, 2), none, none, none};
  const opw_type row = {sizeof(opw_type), OPW_TENSOR, OPW_F32, list(sizes + 1, 1), none, none, none};
  const opw_storage bytes = {.size = sizeof(opw_storage), .name = "bias", .length = sizeof(bias), .read = read_bias};

  int64_t storage = -1;
  opw_value weight;
  opw_value x;
  REQUIRE(api->source_storage(cx, &bytes, &storage) == OPW_OK);
  REQUIRE(api->source_value(cx, "bias", &row, storage, &weight) == OPW_OK);
  REQUIRE(api->source_value(cx, "x", &matrix, -1, &x) == OPW_OK);
  REQUIRE(api->source_role(cx, OPW_ROLE_INPUT, "x", x, none) == OPW_OK);
  x = add_node(api, cx, "aten::add.Tensor", &matrix, x, weight);
  x = add_node(api, cx, "frozen::scale", &matrix, x, none);
  x = add_node(api, cx, "aten::relu", &matrix, x, none);
  x = add_node(api, cx, "aten::neg", &matrix, x, none);
  return api->source_role(cx, OPW_ROLE_OUTPUT, "y", x, none);
}

typedef struct {
  int lines;
  uint64_t total;
  int cancel;
} seen;

static void on_log(void* data, const char* line) { ((seen*)data)->lines += line[0] != '\0'; }
static void on_progress(void* data, uint64_t done, uint64_t total) { ((seen*)data)->total = done == total ? total : 0; }
static int is_cancelled(void* data) { return ((seen*)data)->cancel; }

int main(int argc, char** argv) {
  REQUIRE(argc == 2 && opw_version()[0] != '\0');
  opw_exporter* exporter = opw_exporter_create("{opset: 11, deny: [Neg]}");
  REQUIRE(!opw_exporter_has_rule(exporter, "frozen::scale"));
  require_ok(opw_exporter_add(exporter, opw_pack_entry()));
  REQUIRE(opw_exporter_has_rule(exporter, "frozen::scale"));

  seen state = {0};
  opw_request request = {sizeof(opw_request), NULL, NULL, 0, build, NULL, on_log, on_progress, is_cancelled, &state};
  opw_result* result = opw_export(exporter, &request);
  uint64_t length = 0;
  require(opw_result_model(result, &length) != NULL, opw_result_text(result));
  REQUIRE(state.lines > 0 && state.total == length);
  puts(opw_result_json(result));
  opw_result_destroy(result);

  request.output_path = argv[1];
  require_ok(opw_export(exporter, &request));

  state.cancel = 1;
  result = opw_export(exporter, &request);
  REQUIRE(!opw_result_ok(result));
  opw_result_destroy(result);

  require_ok(opw_exporter_remove(exporter, "frozen"));
  require_ok(opw_exporter_disable(exporter, "aten::relu"));
  REQUIRE(!opw_exporter_has_rule(exporter, "frozen::scale") && !opw_exporter_has_rule(exporter, "aten::relu"));
  opw_exporter_destroy(exporter);
  return 0;
}
