// controllers/runtime/inert_namespaces.h: tells whether an object is in an inert namespace.
//
// A cache of namespaces would not do, since an object's event can arrive before its namespace's.
// Instead, one read of a namespace answers for every object that was written before that read.
#pragma once
#include <absl/container/flat_hash_map.h>

#include <mutex>
#include <string>

#include "controllers/runtime/cache.h"

namespace keelson::controllers {

// Callable from any thread. The client must outlive it.
class InertNamespaces {
 public:
  explicit InertNamespaces(resource::Client& client) : client_(client) {}

  // Also true if the namespace is gone. `cache` is where the object came from.
  [[nodiscard]] Result<bool> hold(const Object& object, const Cache& cache);
  // For when the store may have gone back in time.
  void forget();

 private:
  struct Answer {
    bool inert = false;
    Revision good_through;
  };

  resource::Client& client_;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, Answer> answers_;
};

}  // namespace keelson::controllers
