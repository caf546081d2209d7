#include "api/resource/client.h"

#include <future>

namespace keelson::resource {
namespace {

Reply<Json> object_of(Reply<Written> written) {
  if (!written) return fail(std::move(written.error()));
  return {tl::in_place, std::move(written->object)};
}

}  // namespace

Reply<std::vector<Written>> Client::commit(Commit commit) {
  const auto promise = std::make_shared<std::promise<Reply<std::vector<Written>>>>();
  auto future = promise->get_future();
  commit_async(std::move(commit), [promise](Reply<std::vector<Written>> results) {
    promise->set_value(std::move(results));
  });
  return future.get();
}

Reply<Written> Client::write(Write write, bool dry_run) {
  Commit one{.dry_run = dry_run};
  one.writes.push_back(std::move(write));
  KEELSON_LET(results, commit(std::move(one)));
  if (results.size() != 1) return refuse(Reason::internal, "one write did not have one result");
  return std::move(results.front());
}

Reply<Json> Client::create(const Type& type, Json object) {
  return object_of(write(Write::create(type, std::move(object))));
}

Reply<Json> Client::update(const Type& type, Json object) {
  return object_of(write(Write::update(type, std::move(object))));
}

Reply<Json> Client::update_status(const Type& type, Json object) {
  return object_of(write(Write::update_status(type, std::move(object))));
}

Reply<Json> Client::apply(const Type& type, Json config, std::string manager, bool force) {
  return object_of(write(Write::apply(type, std::move(config), std::move(manager), force)));
}

Reply<Json> Client::patch(Ref ref, Json merge_patch, Subresource part) {
  return object_of(write(Write::patch(std::move(ref), std::move(merge_patch), part)));
}

Reply<Json> Client::remove(Ref ref, std::optional<Propagation> propagation) {
  return object_of(write(Write::remove(std::move(ref), propagation)));
}

Reply<std::optional<Json>> Client::find(const Ref& ref) {
  Reply<Json> object = get(ref);
  if (object) return {tl::in_place, std::in_place, std::move(*object)};
  if (object.error().reason == Reason::not_found) return {tl::in_place, std::nullopt};
  return fail(std::move(object.error()));
}

}  // namespace keelson::resource
