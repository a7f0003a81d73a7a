/* The `threads` build has this before the core's and the tests' sources. If protobuf's headers noticed
 * ThreadSanitizer, they would lay out messages otherwise than its library does. */
#include <absl/base/config.h>
#undef ABSL_HAVE_THREAD_SANITIZER
