// controllers/runtime/context.h: what `measure`, `actuate` and `survey` may ask of the runtime.
//
// Reads come from caches that hold every earlier write of every plan. A kind must be declared in
// `setup` to be read. A failed read is never an absent object.
#pragma once
#include <any>
#include <chrono>
#include <limits>
#include <optional>
#include <stop_token>
#include <string_view>
#include <vector>

#include "api/resource/client.h"
#include "controllers/runtime/kind.h"

namespace keelson::controllers {

// Every cache has this index: the uids of an object's owners.
inline constexpr std::string_view owner_index = "owner";
inline constexpr size_t no_limit = std::numeric_limits<size_t>::max();

// For the call that it is given to, on that call's thread.
class Context {
 public:
  virtual ~Context() = default;

  [[nodiscard]] virtual Time now() const = 0;
  // Asks long work to stop: the deadline has passed, or the runtime is closing.
  [[nodiscard]] virtual std::stop_token stop_token() const = 0;
  [[nodiscard]] virtual std::chrono::microseconds time_left() const = 0;
  // True when the plan will only be shown. The object may then be one that is not stored.
  [[nodiscard]] virtual bool previewing() const = 0;
  // In a preview: a value that the controller's calls share until that preview ends. Else null.
  [[nodiscard]] virtual std::any* scratch() { return nullptr; }

  // Empty if there is none. The namespace is ignored if the kind is cluster-scoped.
  template <typename K>
  [[nodiscard]] Result<std::optional<Resource<K>>> get(std::string ns, std::string name) {
    KEELSON_LET(object, get_object({type_of<K>(), std::move(ns), std::move(name)}));
    if (!object) return std::nullopt;
    return decode<K>(*object);
  }
  // These three are ordered by namespace and name. An empty `ns` means all.
  template <typename K>
  [[nodiscard]] Result<std::vector<Resource<K>>> list(std::string_view ns = {}) {
    return decode_all<K>(list_objects(type_of<K>(), ns));
  }
  template <typename K>
  [[nodiscard]] Result<std::vector<Resource<K>>> find(std::string_view index,
                                                      std::string_view value) {
    return decode_all<K>(find_objects(&type_of<K>(), index, value, no_limit));
  }
  // What the object of this pass owns.
  template <typename K>
  [[nodiscard]] Result<std::vector<Resource<K>>> owned() {
    return decode_all<K>(owned_objects(type_of<K>()));
  }

  // The same without types. Null is absent. A null `type` searches every kind that was declared.
  using Objects = Result<std::vector<ObjectPtr>>;
  [[nodiscard]] virtual Result<ObjectPtr> get_object(const resource::Ref& ref) = 0;
  [[nodiscard]] virtual Objects list_objects(const resource::Type& type, std::string_view ns) = 0;
  [[nodiscard]] virtual Objects find_objects(const resource::Type* type, std::string_view index,
                                             std::string_view value, size_t limit) = 0;
  [[nodiscard]] virtual Objects owned_objects(const resource::Type& type) = 0;

  // These three ask the server, about any kind, and no change wakes the caller.
  [[nodiscard]] virtual Result<ObjectPtr> fetch(const KindPtr& kind, const Key& key) = 0;
  [[nodiscard]] virtual Objects fetch_metadata(const KindPtr& kind, std::string_view ns) = 0;
  // An autoscaling/v1 Scale, as stored. Empty if the object is absent.
  [[nodiscard]] virtual Result<std::optional<Json>> fetch_scale(const KindPtr& kind,
                                                                const Key& key) = 0;
  // The preferred version of each kind that is served.
  [[nodiscard]] virtual std::shared_ptr<const std::vector<KindPtr>> kinds() = 0;
  // Waits until `kinds` and every cache hold all that was committed before the call.
  [[nodiscard]] virtual Result<> catch_up() = 0;

 private:
  template <typename K>
  static Result<std::vector<Resource<K>>> decode_all(const Objects& objects) {
    if (!objects) return fail(objects.error());
    std::vector<Resource<K>> all;
    all.reserve(objects->size());
    for (const ObjectPtr& object : *objects) {
      KEELSON_LET(resource, decode<K>(*object));
      all.push_back(std::move(resource));
    }
    return all;
  }
};

}  // namespace keelson::controllers
