#include "api/resource/engine.h"

#include <algorithm>

#include "api/resource/keys.h"
#include "api/resource/wire.h"

namespace keelson::resource {
namespace {

constexpr std::size_t max_manager_bytes = 128;

std::string_view verb_for_access(Verb verb) {
  if (verb == Verb::create) return "create";
  if (verb == Verb::update) return "update";
  return verb == Verb::remove ? "delete" : "patch";
}

Reply<> authorize_on(const Caller& caller, std::string_view verb, const Ref& ref,
                     Subresource part = Subresource::none) {
  return authorize(caller,
                   {verb, ref.type.group, ref.type.plural, wire::name_of(part), ref.ns, ref.name});
}

tl::unexpected<Status> invalid_option(const Write& write, Cause cause) {
  const std::string_view options = write.verb == Verb::create   ? "CreateOptions"
                                   : write.verb == Verb::update ? "UpdateOptions"
                                                                : "PatchOptions";
  return invalid("meta.k8s.io", options, "", {std::move(cause)});
}

// Checks what needs neither the kind nor the object, and fills in the manager.
Reply<> accept_write(const Caller& caller, Write& write) {
  KEELSON_TRY(authorize_on(caller, verb_for_access(write.verb), write.ref, write.subresource));
  if (write.subresource != Subresource::none &&
      (write.verb == Verb::create || write.verb == Verb::remove)) {
    return refuse(Reason::method_not_allowed, "a subresource cannot be created or deleted");
  }
  if (write.verb == Verb::apply && write.manager.empty()) {
    return invalid_option(write, schema::required("fieldManager", "is required for apply patch"));
  }
  if (write.verb != Verb::apply && write.force) {
    return invalid_option(write,
                          schema::forbidden("force", "may not be specified for non-apply patch"));
  }
  if (write.manager.size() > max_manager_bytes) {
    return invalid_option(write, schema::too_long("fieldManager", max_manager_bytes));
  }
  if (write.manager.empty()) write.manager = caller.name.substr(0, max_manager_bytes);
  return normalise_body(write.body);
}

Reply<> accept_commit(const Caller& caller, Commit& commit) {
  if (commit.writes.size() + commit.guards.size() > max_commit_objects) {
    return refuse(Reason::too_large,
                  fmt::format("one commit may hold {} writes and guards", max_commit_objects));
  }
  for (const Guard& guard : commit.guards) KEELSON_TRY(authorize_on(caller, "get", guard.ref));
  for (std::size_t index = 0; index < commit.writes.size(); ++index) {
    Reply<> accepted = accept_write(caller, commit.writes[index]);
    if (accepted) continue;
    accepted.error().write_index = static_cast<int>(index);
    return accepted;
  }
  return {};
}

}  // namespace

Engine::Engine(Kv& kv, std::unique_ptr<Catalog> catalog, RegistryOptions options)
    : kv_(kv),
      options_(std::move(options)),
      catalog_(std::move(catalog)),
      committer_(kv, *catalog_, options_) {}

Reply<> Engine::check_version(Revision version) { return resource::check_version(kv_, version); }

Reply<Entry> Engine::get(const Caller& caller, const Kind& kind, const Ref& ref, Subresource part) {
  KEELSON_TRY(authorize_on(caller, "get", ref, part));
  KEELSON_LET(located, locate(kind, ref, part));
  KEELSON_LET(entry, kv_.get(keys::of(located)));
  if (!entry) return not_found(located);
  return std::move(*entry);
}

Reply<Scan> Engine::list(const Caller& caller, const KindPtr& kind, const Selection& selection,
                         const ListOptions& options) {
  KEELSON_TRY(authorize_on(caller, "list", {kind->info.type, selection.ns, {}}));
  KEELSON_LET(filter, Filter::compile(kind, selection));
  // A restored etcd gives out its revisions again.
  return Scan::open(kv_, std::move(filter), options, kv_.is_embedded() ? &labels_ : nullptr);
}

Reply<std::unique_ptr<Stream>> Engine::watch(const Caller& caller, Served served,
                                             const Selection& selection, StreamOptions options) {
  KEELSON_TRY(authorize_on(caller, "watch", {served.kind->info.type, selection.ns, {}}));
  KEELSON_LET(filter, Filter::compile(served.kind, selection));
  return Stream::open(kv_, std::move(served), std::move(filter), std::move(options), options_.now);
}

void Engine::commit(const Caller& caller, Commit commit, Wanted wanted, Committed done) {
  if (Reply<> accepted = accept_commit(caller, commit); !accepted) {
    return done(fail(std::move(accepted.error())));
  }
  committer_.commit(std::move(commit), wanted, std::move(done));
}

}  // namespace keelson::resource
