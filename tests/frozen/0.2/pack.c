/* A pack on the headers of release 0.2. It declares frozen::bounded, which requires few rows, rewrites Relu to Max with
 * an option as the floor, is a source of weights, and passes those of convolutions through a lazy constant. */
#include <opweave/abi.h>
#include <string.h>

#define TRY(call)                        \
  do {                                   \
    const opw_status status = (call);    \
    if (status != OPW_OK) return status; \
  } while (0)

static const opw_value none = {.kind = OPW_NONE};

static opw_value list(const opw_value* items, uint32_t count) {
  return (opw_value){.kind = OPW_LIST, .count = count, .as.items = items};
}

static opw_value text(const char* letters) {
  return (opw_value){.kind = OPW_STRING, .count = strlen(letters), .as.text = letters};
}

static int is_text(opw_value value, const char* letters) {
  return value.kind == OPW_STRING && value.count == strlen(letters) && memcmp(value.as.text, letters, value.count) == 0;
}

static opw_status bounded(void* data, opw_context* cx, const opw_value* args, size_t count, opw_value* result) {
  const opw_api* api = data;
  opw_value point;
  TRY(api->mark(cx, &point));
  TRY(api->emit(cx, "Sin", list(args, count), none, 1, result));
  api->say(cx, OPW_SAY_WARNING, "this is rolled back");
  TRY(api->roll_back(cx, point));

  opw_type type = {.size = sizeof(opw_type)};
  TRY(api->type_of(cx, args[0], &type));
  const opw_value comparison[3] = {text("<="), type.shape.as.items[0], {.kind = OPW_INT, .as.i = 4}};
  TRY(api->require(cx, (opw_value){.kind = OPW_TUPLE, .count = 3, .as.items = comparison}, ""));
  return api->emit(cx, "Neg", list(args, count), none, 1, result);
}

static opw_status relu(void* data, opw_context* cx, const opw_value* args, size_t count, opw_value* result) {
  const opw_api* api = data;
  opw_value uses;
  opw_value is_constant;
  TRY(api->about(cx, OPW_ABOUT_USES, args[0], &uses));
  TRY(api->about(cx, OPW_ABOUT_IS_CONSTANT, args[0], &is_constant));
  if (uses.count != 1 || !is_text(uses.as.items[0].as.items[0], "Relu") || is_constant.as.i) return OPW_FAILED;

  opw_value operands[2] = {args[count - 1]};
  TRY(api->about(cx, OPW_ABOUT_OPTION, text("floor"), &operands[1]));
  return api->emit(cx, "Max", list(operands, 2), none, 1, result);
}

static const float bias[3] = {1, -2, 3};

static const char* read_bias(void* data, uint64_t offset, void* out, uint64_t length) {
  (void)data;
  memcpy(out, (const char*)bias + offset, length);
  return NULL;
}

static opw_status weights(void* data, opw_context* cx, const opw_value* args, size_t count, opw_value* result) {
  const opw_api* api = data;
  if (count != 2 || !is_text(args[0], "frozen:bias")) return OPW_DECLINED;
  const opw_value length = {.kind = OPW_INT, .as.i = 3};
  const opw_type row = {sizeof(opw_type), OPW_TENSOR, OPW_F32, list(&length, 1), none, none, none};
  const opw_storage bytes = {.size = sizeof(opw_storage), .name = "bias", .length = sizeof(bias), .read = read_bias};
  int64_t storage = -1;
  opw_value pair[2] = {text("bias")};
  TRY(api->source_storage(cx, &bytes, &storage));
  TRY(api->source_value(cx, "bias", &row, storage, &pair[1]));
  return api->keep(cx, (opw_value){.kind = OPW_DICT, .count = 2, .as.items = pair}, result);
}

struct walk {
  const opw_api* api;
  int64_t convolutions;
};

static opw_status each_node(void* data, opw_context* cx, const opw_value* args, size_t count, opw_value* result) {
  struct walk* walk = data;
  const opw_api* api = walk->api;
  const opw_value* node = args[count - 1].as.items;
  if (!is_text(node[0], "Conv")) return api->keep(cx, none, result);
  opw_value inputs[3] = {none, none, none};
  for (uint32_t i = 0; i < node[1].count; ++i) inputs[i] = node[1].as.items[i];

  opw_type type = {.size = sizeof(opw_type)};
  TRY(api->type_of(cx, inputs[1], &type));
  opw_value strides[4];
  int64_t stride = 1;
  for (int axis = 3; axis >= 0; stride *= type.shape.as.items[axis--].as.i)
    strides[axis] = (opw_value){.kind = OPW_INT, .as.i = stride};
  type.strides = list(strides, 4);
  opw_storage elements = {.size = sizeof(opw_storage)};
  TRY(api->read_constant(cx, inputs[1], OPW_F32, none, &elements));
  elements.name = "passed";
  TRY(api->lazy_constant(cx, &elements, &type, &inputs[1]));
  ++walk->convolutions;
  return api->emit(cx, "", list(inputs, node[1].count), none, 1, result);
}

static opw_status whole_graph(void* data, opw_context* cx, const opw_value* args, size_t count, opw_value* result) {
  struct walk walk = {data, 0};
  const opw_api* api = data;
  opw_value session;
  TRY(api->open_session(cx, list(&args[count - 1].as.items[1], 1), &session));
  int64_t batches = 0;
  for (opw_value arrays = session; arrays.kind != OPW_NONE; batches += arrays.kind != OPW_NONE)
    TRY(api->run_session(cx, session, &arrays));
  TRY(api->rewrite_nodes(cx, each_node, &walk));
  TRY(api->metric(cx, "batches", "", (opw_value){.kind = OPW_INT, .as.i = batches}));
  TRY(api->metric(cx, "convolutions", "", (opw_value){.kind = OPW_INT, .as.i = walk.convolutions}));
  return api->keep(cx, none, result);
}

static const char* describe(const opw_api* api, opw_pack* pack) {
  void* const data = (void*)api;
  const uint32_t size = sizeof(opw_entry);
  const opw_entry entries[] = {
      {size, OPW_ENTRY_VERSION, NULL, "3.1", 0, 0, NULL, NULL, NULL, NULL, 0},
      {size, OPW_ENTRY_OPTION, "floor", "0", 0, OPW_FLOAT, NULL, NULL, NULL, NULL, 0},
      {size, OPW_ENTRY_OPERATOR, NULL, "frozen::bounded(Tensor x) -> Tensor", 0, 0, NULL, NULL, NULL, NULL, 0},
      {size, OPW_ENTRY_RULE, "frozen::bounded", NULL, 9, 1, bounded, data, NULL, "bounded.c", 7},
      {size, OPW_ENTRY_REWRITE, "Relu", NULL, 9, 1, relu, data, NULL, NULL, 0},
      {size, OPW_ENTRY_REWRITE, "*", NULL, 9, 3, whole_graph, data, NULL, NULL, 0},
      {size, OPW_ENTRY_WEIGHTS, "frozen", NULL, 0, 2, weights, data, NULL, NULL, 0},
  };
  if (api->size < sizeof(opw_api) || api->version < OPW_ABI_VERSION) return "the host is too old";
  for (size_t i = 0; i < sizeof(entries) / sizeof(entries[0]); ++i) {
    if (api->add(pack, &entries[i]) != OPW_OK) return "the host refused an entry";
  }
  return NULL;
}

const opw_plugin* opw_pack_entry(void) {
  static const opw_plugin plugin = {sizeof(opw_plugin), OPW_ABI_VERSION, "frozen_0_2", describe};
  return &plugin;
}
