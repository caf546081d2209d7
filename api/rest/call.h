// api/rest/call.h: a request for objects, once it has been authenticated and routed, and the
// functions that answer it. They run on a worker, and reply unless they return a failure.
#pragma once

#include <memory>
#include <string>

#include "api/net/exchange.h"
#include "api/net/worker_pool.h"
#include "api/resource/engine.h"
#include "api/rest/api.h"
#include "api/rest/parameters.h"

namespace keelson::rest {

using resource::Json;
using resource::Reason;
using resource::Reply;

// What all calls share. It lasts until the workers have stopped.
struct Service {
  resource::Engine& engine;
  ApiOptions options;
  std::shared_ptr<net::WorkerPool> workers;
};

struct Call {
  net::ExchangePtr exchange;
  resource::Caller caller;
  Query query;
  resource::Ref ref = {};
  resource::Subresource part = resource::Subresource::none;
  bool is_about_kind = false;  // so `served` is found before it is answered
  resource::Served served = {};
  std::string body = {};

  [[nodiscard]] const net::Request& request() const { return exchange->request(); }
  [[nodiscard]] const resource::Kind& kind() const { return *served.kind; }
  [[nodiscard]] resource::Selection selection() const;
};

using Answer = Reply<> (*)(const Service&, const Call&);

[[nodiscard]] Reply<> answer_get(const Service& service, const Call& call);
[[nodiscard]] Reply<> answer_list(const Service& service, const Call& call);
[[nodiscard]] Reply<> answer_watch(const Service& service, const Call& call);
[[nodiscard]] Reply<> answer_write(const Service& service, const Call& call);
[[nodiscard]] Reply<> answer_delete(const Service& service, const Call& call);
[[nodiscard]] Reply<> answer_delete_collection(const Service& service, const Call& call);
[[nodiscard]] Reply<> answer_commit(const Service& service, const Call& call);
[[nodiscard]] Reply<> answer_review(const Service& service, const Call& call);

[[nodiscard]] Reply<resource::ListOptions> list_options(const Query& query);
void append_event(std::string_view type, std::string_view object, std::string& out);
[[nodiscard]] Reply<resource::Commit> parse_commit(std::string_view body);
// The reply may be large, so it is made on a worker, and not on the thread that commits.
void respond_to_commit(net::WorkerPool& workers, const net::ExchangePtr& exchange,
                       absl::AnyInvocable<Reply<std::vector<resource::Written>>()> results);

// A reply of JSON text, with a header for each warning.
[[nodiscard]] net::Response reply_with(int code, std::string json,
                                       const std::vector<std::string>& warnings = {});
// The same for a read of `kind`, which warns if it is deprecated.
[[nodiscard]] net::Response reply_to_read(const resource::Kind& kind, std::string json);

}  // namespace keelson::rest
