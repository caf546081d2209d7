#include "tools/daemon/allocator.h"

#include <dlfcn.h>

#include <algorithm>

namespace keelson::cli {
namespace {

constexpr size_t most_bytes_at_once = size_t{128} << 20;
size_t kept_free_bytes = size_t{64} << 20;  // Enough for the write buffers to take turns.

template <typename... Arguments>
void call_tcmalloc(const char* name, Arguments... arguments) {
  if (void* function = ::dlsym(RTLD_DEFAULT, name)) {
    reinterpret_cast<void (*)(Arguments...)>(function)(arguments...);
  }
}

}  // namespace

void fit_allocator_to_budget(uint64_t bytes) {
  if (bytes == 0) return;
  kept_free_bytes = std::min<size_t>(kept_free_bytes, bytes / 16);
  call_tcmalloc("MallocExtension_SetNumericProperty", "tcmalloc.max_total_thread_cache_bytes",
                std::min<size_t>(bytes / 32, size_t{32} << 20));
}

void give_back_memory() {
  size_t free_bytes = 0;
  call_tcmalloc("MallocExtension_GetNumericProperty", "tcmalloc.pageheap_free_bytes", &free_bytes);
  if (free_bytes <= kept_free_bytes) return;
  call_tcmalloc("MallocExtension_ReleaseToSystem",
                std::min(free_bytes - kept_free_bytes, most_bytes_at_once));
}

}  // namespace keelson::cli
