/* A pack in C, written against a shorter function table and a shorter opw_entry than today's, as an old pack is.
 * It turns ReLU into Max(x, 0). */
#include <opweave/abi.h>

typedef struct {
  uint32_t size;
  opw_entry_kind kind;
  const char* name;
  const char* text;
  int32_t since;
  int32_t number;
  opw_callback callback;
  void* data;
} short_entry;

typedef struct {
  uint32_t size;
  uint32_t version;
  opw_status (*add)(opw_pack* pack, const short_entry* entry);
  void (*unused[7])(void);
  opw_status (*emit)(opw_context* cx, const char* op, opw_value inputs, opw_value attributes, size_t outputs,
                     opw_value* out);
} short_api;

static opw_status relu(void* data, opw_context* cx, const opw_value* args, size_t count, opw_value* result) {
  const short_api* api = data;
  const opw_value operands[2] = {args[count - 1], {.kind = OPW_INT, .as.i = 0}};
  const opw_value inputs = {.kind = OPW_LIST, .count = 2, .as.items = operands};
  const opw_value none = {.kind = OPW_NONE};
  return api->emit(cx, "Max", inputs, none, 1, result);
}

static const char* describe(const opw_api* whole, opw_pack* pack) {
  const short_api* api = (const short_api*)whole;
  /* The host must not take what follows the entry for its last field. */
  const struct {
    short_entry entry;
    uintptr_t beyond;
  } rule = {{sizeof(short_entry), OPW_ENTRY_RULE, "aten::relu", NULL, 9, 1, relu, (void*)api}, 1};
  if (api->size < sizeof(short_api)) return "the host's table is too short";
  return api->add(pack, &rule.entry) == OPW_OK ? NULL : "the host refused the rule";
}

const opw_plugin* opw_pack_entry(void) {
  static const opw_plugin plugin = {sizeof(opw_plugin), 1, "plain_c", describe};
  return &plugin;
}
