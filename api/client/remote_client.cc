#include "api/client/remote_client.h"

#include <utility>

#include "api/client/remote_watch.h"
#include "api/net/worker_pool.h"
#include "api/resource/wire.h"

namespace keelson::client {
namespace {

namespace wire = resource::wire;
using resource::Reply;

// Each commit in flight takes a thread and a connection; more wait in a queue.
constexpr std::size_t max_commits_in_flight = 32;

class RemoteClient final : public resource::Client {
 public:
  explicit RemoteClient(std::shared_ptr<Connection> connection)
      : connection_(std::move(connection)) {}

  Reply<std::vector<resource::KindInfo>> discover() override {
    return connection_->call({.target = std::string(wire::kinds_path)})
        .and_then(wire::decode_kinds);
  }

  Reply<Json> get(const resource::Ref& ref, resource::Subresource part) override {
    if (ref.name.empty()) return resource::not_found(ref);  // The path would be that of a list.
    return connection_->call({.target = wire::url_path(ref, part)});
  }

  Reply<resource::List> list(const resource::Type& type, const resource::Selection& selection,
                             const resource::ListOptions& options) override {
    return connection_->call({.target = list_target(type, selection, options)})
        .and_then(wire::decode_list);
  }

  Reply<std::unique_ptr<resource::Watch>> watch(const resource::Type& type,
                                                const resource::Selection& selection,
                                                resource::WatchOptions options) override {
    KEELSON_LET(stream,
                connection_->stream({.target = watch_target(type, selection, options.after)}));
    return make_watch(std::move(stream), std::move(options));
  }

  void commit_async(resource::Commit commit, Done done) override {
    const bool queued = senders_.submit([this, commit = std::move(commit), done]() mutable {
      done(connection_->post(std::string(wire::commit_path), wire::encode(std::move(commit)))
               .and_then(wire::decode_results));
    });
    if (!queued) {
      done(resource::refuse(resource::Reason::too_many_requests,
                            "too many commits are waiting to be sent"));
    }
  }

 private:
  const std::shared_ptr<Connection> connection_;
  net::WorkerPool senders_{max_commits_in_flight};
};

void add_parameter(std::string& target, std::string_view name, std::string_view value) {
  if (value.empty()) return;
  const char separator = target.find('?') == std::string::npos ? '?' : '&';
  target += fmt::format("{}{}={}", separator, name, net::percent_encode(value));
}

}  // namespace

std::string list_target(const resource::Type& type, const resource::Selection& selection,
                        const resource::ListOptions& options) {
  std::string target = wire::url_path({type, selection.ns, ""});
  add_parameter(target, "labelSelector", selection.labels);
  add_parameter(target, "fieldSelector", selection.fields);
  if (options.limit > 0) add_parameter(target, "limit", std::to_string(options.limit));
  add_parameter(target, "continue", options.continue_token);
  if (options.version && options.continue_token.empty()) {
    add_parameter(target, "resourceVersion", std::to_string(options.version.value));
    add_parameter(target, "resourceVersionMatch", options.exact ? "Exact" : "NotOlderThan");
  }
  return target;
}

std::string watch_target(const resource::Type& type, const resource::Selection& selection,
                         Revision after) {
  std::string target = list_target(type, selection, {});
  add_parameter(target, "watch", "true");
  add_parameter(target, "allowWatchBookmarks", "true");
  add_parameter(target, "keelsonBatches", "true");
  if (after) {
    add_parameter(target, "resourceVersion", std::to_string(after.value));
  } else {
    add_parameter(target, "sendInitialEvents", "true");
    add_parameter(target, "resourceVersionMatch", "NotOlderThan");
  }
  return target;
}

std::unique_ptr<resource::Client> make_client(std::shared_ptr<Connection> connection) {
  return std::make_unique<RemoteClient>(std::move(connection));
}

}  // namespace keelson::client
