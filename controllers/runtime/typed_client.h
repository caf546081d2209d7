// controllers/runtime/typed_client.h: the resource Client for one kind, in its own structs. It is
// for programs and tests. A controller reads through its Context, and writes through its Plan.
#pragma once
#include "api/resource/client.h"
#include "controllers/runtime/kind.h"
#include "controllers/runtime/merge_patch.h"

namespace keelson::controllers {

// Callable from any thread. The client must outlive it. Writes return the object as stored.
template <typename K>
class TypedClient {
 public:
  explicit TypedClient(resource::Client& client, std::string ns = "default")
      : client_(client), ns_(shape_of<K>().info()->namespaced ? std::move(ns) : std::string()) {}

  // Empty if there is none.
  [[nodiscard]] Result<std::optional<Resource<K>>> get(std::string name) const {
    KEELSON_LET(json, client_.find(ref(std::move(name))));
    if (!json) return std::nullopt;
    return decode<K>(std::move(*json));
  }

  [[nodiscard]] Result<std::vector<Resource<K>>> list(std::string label_selector = {}) const {
    KEELSON_LET(page, client_.list(type_of<K>(), {.ns = ns_, .labels = std::move(label_selector)}));
    std::vector<Resource<K>> all;
    for (Json& item : page.items) {
      KEELSON_LET(resource, decode<K>(std::move(item)));
      all.push_back(std::move(resource));
    }
    return all;
  }

  [[nodiscard]] Result<Resource<K>> create(Resource<K> resource) const {
    resource.metadata.ns = ns_;
    return typed(client_.create(type_of<K>(), encode(resource).to_json()));
  }

  // Stores what `edit` changes in the spec and metadata. After a conflict it is called again.
  template <typename Edit>
  [[nodiscard]] Result<Resource<K>> update(const std::string& name, Edit edit) const {
    for (;;) {
      KEELSON_LET(before, typed(client_.get(ref(name))));
      Resource<K> after = before;
      edit(after);
      auto written = client_.write(update_between(encode(before), encode(after)));
      if (written) return decode<K>(std::move(written->object));
      if (written.error().reason != resource::Reason::conflict) return fail(written.error());
    }
  }

  [[nodiscard]] Result<> remove(std::string name,
                                std::optional<resource::Propagation> propagation = {}) const {
    KEELSON_TRY(client_.remove(ref(std::move(name)), propagation));
    return {};
  }

 private:
  [[nodiscard]] resource::Ref ref(std::string name) const {
    return {type_of<K>(), ns_, std::move(name)};
  }
  static Result<Resource<K>> typed(resource::Reply<Json> reply) {
    if (!reply) return fail(reply.error());
    return decode<K>(std::move(*reply));
  }

  resource::Client& client_;
  std::string ns_;
};

}  // namespace keelson::controllers
