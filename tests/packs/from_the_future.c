/* A plugin that needs a newer interface. Asking it for its entries would end the process. */
#include <opweave/abi.h>
#include <stdlib.h>

static const char* describe(const opw_api* api, opw_pack* pack) {
  (void)api;
  (void)pack;
  abort();
}

const opw_plugin* opw_pack_entry(void) {
  static const opw_plugin plugin = {sizeof(opw_plugin), OPW_ABI_VERSION + 1, "from_the_future", describe};
  return &plugin;
}
