/* A pack on the headers of release 0.1. It declares frozen::scale, lowers it to Mul and ReLU to Max, and expands Neg.
 */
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

static opw_status scale(void* data, opw_context* cx, const opw_value* args, size_t count, opw_value* result) {
  const opw_api* api = data;
  opw_type type = {.size = sizeof(opw_type)};
  TRY(api->type_of(cx, args[0], &type));
  if (count != 2 || type.dtype != OPW_F32 || args[1].kind != OPW_FLOAT) return OPW_FAILED;

  const float factor = (float)args[1].as.f;
  opw_value operands[2] = {args[0]};
  TRY(api->constant(cx, OPW_F32, list(NULL, 0), &factor, &operands[1]));
  api->say(cx, OPW_SAY_WARNING, "scaled by the frozen pack");
  return api->call(cx, "aten::mul.Tensor", list(operands, 2), none, result);
}

static opw_status never(void* data, opw_context* cx, const opw_value* args, size_t count, opw_value* result) {
  (void)args, (void)count, (void)result;
  ((const opw_api*)data)->say(cx, OPW_SAY_REASON, "the next rule is better");
  return OPW_DECLINED;
}

static opw_status relu(void* data, opw_context* cx, const opw_value* args, size_t count, opw_value* result) {
  const opw_api* api = data;
  opw_value op;
  TRY(api->about(cx, OPW_ABOUT_OPERATOR, none, &op));
  if (op.kind != OPW_STRING || op.count != strlen("aten::relu")) return OPW_FAILED;

  opw_value operands[2] = {args[count - 1]};
  TRY(api->to_tensor(cx, (opw_value){.kind = OPW_INT, .as.i = 0}, OPW_F32, &operands[1]));
  return api->emit(cx, "Max", list(operands, 2), none, 1, result);
}

static opw_status negate(void* data, opw_context* cx, const opw_value* args, size_t count, opw_value* result) {
  const opw_value operands[2] = {{.kind = OPW_FLOAT, .as.f = -0.0}, args[count - 1]};
  return ((const opw_api*)data)->emit(cx, "Sub", list(operands, 2), none, 1, result);
}

static const char* describe(const opw_api* api, opw_pack* pack) {
  void* const data = (void*)api;
  const uint32_t size = sizeof(opw_entry);
  const opw_entry entries[] = {
      {size, OPW_ENTRY_OPERATOR, NULL, "frozen::scale(Tensor x, float factor=2.5) -> Tensor", 0, 0, NULL, NULL, NULL},
      {size, OPW_ENTRY_RULE, "frozen::scale", NULL, 9, 2, scale, data, NULL},
      {size, OPW_ENTRY_RULE, "aten::relu", NULL, 9, 1, never, data, NULL},
      {size, OPW_ENTRY_RULE, "aten::relu", NULL, 9, 1, relu, data, NULL},
      {size, OPW_ENTRY_EXPANSION, "Neg", NULL, 9, 1, negate, data, NULL},
      {size, OPW_ENTRY_PROFILE, "frozen", "opsets: 9-13\ndeny: [Neg]\n", 0, 0, NULL, NULL, NULL},
  };
  if (api->size < sizeof(opw_api) || api->version < OPW_ABI_VERSION) return "the host is too old";
  for (size_t i = 0; i < sizeof(entries) / sizeof(entries[0]); ++i) {
    if (api->add(pack, &entries[i]) != OPW_OK) return "the host refused an entry";
  }
  return NULL;
}

const opw_plugin* opw_pack_entry(void) {
  static const opw_plugin plugin = {sizeof(opw_plugin), OPW_ABI_VERSION, "frozen", describe};
  return &plugin;
}
