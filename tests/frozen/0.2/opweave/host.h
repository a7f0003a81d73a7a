/* The host API in C. No function prints, exits or throws. Strings are UTF-8. */
#ifndef OPWEAVE_HOST_H
#define OPWEAVE_HOST_H

/* NOLINTBEGIN(modernize-*, performance-enum-size): this header is C. */
#include <opweave/abi.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct opw_exporter opw_exporter;
typedef struct opw_result opw_result;

OPW_EXPORT const char* opw_version(void);

/* `config` is the text of a config file, or null. opw_exporter_problems says what is wrong with it, and so does each
 * later call. Returns null only if memory runs out; the functions below take a null exporter or result as a failure. */
OPW_EXPORT opw_exporter* opw_exporter_create(const char* config);
OPW_EXPORT void opw_exporter_destroy(opw_exporter* exporter);

/* The JSON of these three is a report with the problems of the config and the packs; a list, as `opweave packs --json`
 * prints it; and a list of all operators, each as `opweave explain --json` prints it. */
OPW_EXPORT opw_result* opw_exporter_problems(const opw_exporter* exporter);
OPW_EXPORT opw_result* opw_exporter_packs(const opw_exporter* exporter);
OPW_EXPORT opw_result* opw_exporter_operators(const opw_exporter* exporter);
/* Looks for mistakes in the pack at `path`, as `opweave packs --check` does. */
OPW_EXPORT opw_result* opw_exporter_check(const opw_exporter* exporter, const char* path);

/* These three change nothing if they fail, and may not run beside an export of the same exporter. */
/* Puts a pack on top of all others, in place of an earlier one with its name. */
OPW_EXPORT opw_result* opw_exporter_add(opw_exporter* exporter, const opw_plugin* pack);
OPW_EXPORT opw_result* opw_exporter_remove(opw_exporter* exporter, const char* pack);
/* Switches a pack or an operator's rules off, as the config's `disable` does. */
OPW_EXPORT opw_result* opw_exporter_disable(opw_exporter* exporter, const char* what);
OPW_EXPORT int opw_exporter_has_rule(const opw_exporter* exporter, const char* op);

typedef int32_t opw_log_level;
enum { OPW_LOG_DEBUG = 0, OPW_LOG_INFO = 1, OPW_LOG_WARNING = 2, OPW_LOG_ERROR = 3 };

/* Set `size`, and leave zero what is not wanted. */
typedef struct opw_request {
  uint32_t size;
  /* The model: the first of these three that is not null. */
  const char* input_path;
  const void* input_bytes;
  uint64_t input_length;
  /* Builds the program with the readers' functions of `api`. It may be called twice. */
  opw_status (*build)(void* data, const opw_api* api, opw_context* cx);
  /* With null, the result holds the model. */
  const char* output_path;
  /* All callbacks run on the caller's thread, and get `data`. */
  void (*log)(void* data, const char* line);
  void (*progress)(void* data, uint64_t done, uint64_t total);
  int (*cancelled)(void* data);
  void* data;

  /* The text of a config file, whose keys are set on top of the exporter's config for this request. */
  const char* options;
  /* Gets the lines of `log`, and one for each warning and error. */
  void (*log_with_level)(void* data, opw_log_level level, const char* line);
  /* Gets a graph as text, for each pass of the option `print_after`. */
  void (*print)(void* data, const char* text);
} opw_request;

/* Several threads may export with one exporter. */
OPW_EXPORT opw_result* opw_export(const opw_exporter* exporter, const opw_request* request);

/* These two write nothing. The first tries every opset, and its JSON is that of `opweave inspect --json`. The second
 * converts the model, and its report says why each rule, pattern and rewrite was or was not used. */
OPW_EXPORT opw_result* opw_inspect(const opw_exporter* exporter, const opw_request* request);
OPW_EXPORT opw_result* opw_explain(const opw_exporter* exporter, const opw_request* request);

/* For a handler of SIGSEGV and the like: the name of the plugin whose code this thread is running, or null. `op` gets
 * the operator that it works on, or "". */
OPW_EXPORT const char* opw_running_plugin(const char** op);

/* What these return lives as long as the result. */
OPW_EXPORT int opw_result_ok(const opw_result* result);
/* The problems, as the command line prints them. */
OPW_EXPORT const char* opw_result_text(const opw_result* result);
/* The whole report, as `opweave export --json` prints it. */
OPW_EXPORT const char* opw_result_json(const opw_result* result);
OPW_EXPORT const void* opw_result_model(const opw_result* result, uint64_t* length);
OPW_EXPORT void opw_result_destroy(opw_result* result);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size) */

#endif
