#include "api/rest/client_api.h"

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <mutex>

#include "api/resource/codec.h"
#include "api/resource/wire.h"
#include "api/rest/body.h"
#include "api/rest/call.h"
#include "api/rest/pump.h"

namespace keelson::rest {
namespace {

constexpr std::size_t client_api_workers = 16;
constexpr std::size_t max_waiting_client_calls = 65'536;
constexpr std::size_t max_watches_of_one_caller = 64;
// Thousands of callers keep several watches each, so progress is mostly told when it is asked for.
constexpr std::chrono::seconds unasked_bookmark_interval{10};

using ClientPtr = std::shared_ptr<resource::Client>;

class ClientWatchWriter final : public Pump {
 public:
  ClientWatchWriter(net::ExchangePtr exchange, std::shared_ptr<net::WorkerPool> workers,
                    ClientPtr client)
      : Pump(std::move(exchange), std::move(workers)), client_(std::move(client)) {}

  Reply<> start(const Call& call) {
    KEELSON_LET(after, call.query.resource_version());
    KEELSON_LET(watch, client_->watch(call.ref.type, call.selection(),
                                      {.after = after, .on_ready = [this] { nudge(); }}));
    watch_ = std::move(watch);
    told_ = after;
    schedule_progress();
    return {};
  }

  void tell_progress() {
    bookmark_due_ = true;
    nudge();
  }

  void break_off() { exchange().abort(); }

  net::Pull stop(std::string& /*out*/) override { return net::Pull::done; }

 private:
  void schedule_progress() {
    exchange().after(unasked_bookmark_interval, [weak = weak_from_this()] {
      const auto self = std::static_pointer_cast<ClientWatchWriter>(weak.lock());
      if (!self) return;
      self->tell_progress();
      self->schedule_progress();
    });
  }

  net::Pull produce(std::string& out) override {
    using resource::EventType;
    const bool wants_bookmark = bookmark_due_.exchange(false);
    const auto events = watch_->next({});
    if (!events) {
      // After a clean close, clients resume where they were; after an error, they list again.
      if (events.error().reason != Reason::unavailable) {
        append_event("ERROR", resource::to_text(events.error().to_json()), out);
      }
      return net::Pull::done;
    }
    for (const resource::Event& event : *events) {
      append_event(resource::wire::name_of(event.type), resource::to_text(event.object), out);
    }
    if (!events->empty()) {
      if (wants_bookmark) bookmark_due_ = true;
    } else if (wants_bookmark && watch_->progress() > told_) {
      told_ = watch_->progress();
      const Json bookmark = {{"metadata", {{"resourceVersion", std::to_string(told_.value)}}}};
      append_event(resource::wire::name_of(EventType::bookmark), bookmark.dump(), out);
    }
    if (!out.empty()) out += '\n';
    return events->empty() ? net::Pull::idle : net::Pull::more;
  }

  const ClientPtr client_;
  std::atomic<bool> bookmark_due_ = false;
  Revision told_;
  std::unique_ptr<resource::Watch> watch_;
};

class ServedClients final : public ClientApi {
 public:
  explicit ServedClients(ClientFactory client_for) : client_for_(std::move(client_for)) {}
  ~ServedClients() override { workers_->stop(); }

  void handle(const net::ExchangePtr& exchange, const resource::Caller& caller) override {
    const net::Request& request = exchange->request();
    Call call{exchange, caller, Query(request)};
    if (request.method == "POST" && request.path() == resource::wire::commit_path) {
      return receive_commit(std::move(call));
    }
    const Serve serve = request.method == "GET" ? route_read(call) : nullptr;
    if (serve != nullptr) return on_worker(std::move(call), serve);
    exchange->respond(
        status_response({Reason::forbidden,
                         fmt::format("the token \"{}\" does not reach this route", caller.name)}));
  }

 private:
  using Serve = Reply<> (ServedClients::*)(const Call&, const ClientPtr&);
  using Writers = std::vector<std::weak_ptr<ClientWatchWriter>>;

  static Serve route_read(Call& call) {
    if (call.request().path() == resource::wire::kinds_path) return &ServedClients::serve_kinds;
    std::vector<std::string> segments = call.request().segments();
    std::optional<ObjectPath> path = parse_api_path(segments);
    if (!path || path->watch || !path->subresource.empty()) return nullptr;
    call.ref = std::move(path->ref);
    if (!call.ref.name.empty()) return &ServedClients::serve_get;
    return call.query.flag("watch") ? &ServedClients::serve_watch : &ServedClients::serve_list;
  }

  void receive_commit(Call call) {
    const net::ExchangePtr exchange = call.exchange;
    net::read_body(exchange, max_body_bytes,
                   [this, call = std::move(call)](Result<std::string> body) mutable {
                     if (!body) return call.exchange->respond(status_response(body.error()));
                     call.body = std::move(*body);
                     on_worker(std::move(call), &ServedClients::serve_commit);
                   });
  }

  void on_worker(Call call, Serve serve) {
    const net::ExchangePtr exchange = call.exchange;
    const bool queued = workers_->submit([this, call = std::move(call), serve] {
      if (const Reply<> served = try_serve(call, serve); !served) {
        call.exchange->respond(status_response(served.error()));
      }
    });
    if (queued) return;
    exchange->respond(
        status_response({Reason::too_many_requests, "too many requests are waiting; try again"}));
  }

  Reply<> try_serve(const Call& call, Serve serve) try {
    // Its token may have been revoked while it waited.
    if (call.exchange->closed()) return {};
    return (this->*serve)(call, client_for_(call.caller));
  } catch (const Json::exception& problem) {
    return resource::unexpected_form(problem.id);
  }

  Reply<> serve_kinds(const Call& call, const ClientPtr& client) {
    KEELSON_LET(kinds, client->discover());
    call.exchange->respond(json_response(200, resource::wire::encode(kinds)));
    return {};
  }

  Reply<> serve_get(const Call& call, const ClientPtr& client) {
    KEELSON_LET(object, client->get(call.ref));
    call.exchange->respond(json_response(200, object));
    return {};
  }

  Reply<> serve_list(const Call& call, const ClientPtr& client) {
    KEELSON_LET(options, list_options(call.query));
    KEELSON_LET(list, client->list(call.ref.type, call.selection(), options));
    Json reply;
    reply["metadata"] = {{"resourceVersion", std::to_string(list.version.value)},
                         {"continue", list.continue_token}};
    reply["items"] = std::move(list.items);
    call.exchange->respond(json_response(200, reply));
    for (const auto& writer : writers_of(call.caller)) writer->tell_progress();
    return {};
  }

  Reply<> serve_watch(const Call& call, const ClientPtr& client) {
    auto writer = std::make_shared<ClientWatchWriter>(call.exchange, workers_, client);
    KEELSON_TRY(writer->start(call));
    // The oldest makes room, since it is likely to be left over from a broken connection.
    if (const auto oldest = enrol(call.caller, writer).lock()) oldest->break_off();
    call.exchange->respond(reply_with(200, {}), std::move(writer));
    return {};
  }

  Reply<> serve_commit(const Call& call, const ClientPtr& client) {
    KEELSON_LET(commit, parse_commit(call.body));
    client->commit_async(std::move(commit), [exchange = call.exchange, workers = workers_](
                                                Reply<std::vector<resource::Written>> results) {
      respond_to_commit(*workers, exchange,
                        [results = std::move(results)]() mutable { return std::move(results); });
    });
    return {};
  }

  // Returns the watch that is now one too many, if any is.
  std::weak_ptr<ClientWatchWriter> enrol(const resource::Caller& caller,
                                         const std::shared_ptr<ClientWatchWriter>& writer) {
    const std::lock_guard lock(mutex_);
    Writers& writers = writers_[caller.name];
    std::erase_if(writers, [](const auto& one) { return one.expired(); });
    writers.push_back(writer);
    if (writers.size() <= max_watches_of_one_caller) return {};
    std::weak_ptr<ClientWatchWriter> oldest = writers.front();
    writers.erase(writers.begin());
    return oldest;
  }

  std::vector<std::shared_ptr<ClientWatchWriter>> writers_of(const resource::Caller& caller) {
    std::vector<std::shared_ptr<ClientWatchWriter>> open;
    const std::lock_guard lock(mutex_);
    for (const auto& writer : writers_[caller.name]) {
      if (auto held = writer.lock()) open.push_back(std::move(held));
    }
    return open;
  }

  const ClientFactory client_for_;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, Writers> writers_;  // By caller.
  const std::shared_ptr<net::WorkerPool> workers_ =
      std::make_shared<net::WorkerPool>(client_api_workers, max_waiting_client_calls);
};

}  // namespace

std::unique_ptr<ClientApi> make_client_api(ClientFactory client_for) {
  return std::make_unique<ServedClients>(std::move(client_for));
}

}  // namespace keelson::rest
