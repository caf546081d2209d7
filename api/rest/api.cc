// Routing. On the loop, a request is authenticated and authorized before its body is read; the rest
// happens on a worker.
#include "api/rest/api.h"

#include <algorithm>
#include <thread>

#include "api/resource/wire.h"
#include "api/rest/body.h"
#include "api/rest/call.h"
#include "api/rest/documents.h"

namespace keelson::rest {
namespace {

constexpr unsigned min_workers = 4;
// On a remote store they spend their time waiting for it.
constexpr unsigned min_waiting_workers = 64;
constexpr std::size_t max_waiting_requests = 65'536;
constexpr std::size_t max_review_bytes = std::size_t{64} * 1024;

tl::unexpected<resource::Status> no_such_route() {
  return resource::refuse(Reason::not_found, "the server could not find the requested resource");
}

tl::unexpected<resource::Status> wrong_method() {
  return resource::refuse(Reason::method_not_allowed,
                          "the server does not allow this method on the requested resource");
}

bool is_get(const net::Request& request) {
  return request.method == "GET" || request.method == "HEAD";
}

Reply<> answer_document(const Service& service, const Call& call) {
  const std::vector<std::string> path = call.request().segments();
  KEELSON_LET(kinds, service.engine.catalog().all());
  std::erase_if(kinds, [](const resource::KindPtr& kind) { return !kind->served; });
  std::optional<Json> document;
  if (path[0] == "keelson") {
    document = resource::wire::encode(resource::infos_of(kinds));
  } else if (path[0] == "openapi") {
    document = open_api_document(kinds, std::span(path).subspan(2));
  } else {
    document = discovery_document(kinds, path);
  }
  if (!document) return no_such_route();
  call.exchange->respond(json_response(200, *document));
  return {};
}

Reply<> answer_readiness(const Service& service, const Call& call) {
  const bool ready = service.engine.check_version({}).has_value();
  call.exchange->respond(ready ? net::text_response(200, "ok")
                               : net::text_response(503, "the store cannot be read"));
  return {};
}

// What a method means for an object or a collection.
struct Operation {
  std::string_view verb;
  Answer answer;
};

std::optional<Operation> operation_of(const Call& call, const ObjectPath& path) {
  const std::string& method = call.request().method;
  const bool one = !path.ref.name.empty();
  if (is_get(call.request())) {
    if (path.watch || (!one && call.query.flag("watch"))) return {{"watch", answer_watch}};
    return one ? Operation{"get", answer_get} : Operation{"list", answer_list};
  }
  if (path.watch) return std::nullopt;
  if (method == "POST" && !one) return {{"create", answer_write}};
  if (method == "PUT" && one) return {{"update", answer_write}};
  if (method == "PATCH" && one) return {{"patch", answer_write}};
  if (method != "DELETE" || !path.subresource.empty()) return std::nullopt;
  if (one) return {{"delete", answer_delete}};
  if (path.ref.type == resource::types::namespaces()) return std::nullopt;
  return {{"deletecollection", answer_delete_collection}};
}

// A write must say exactly where it goes. A read may span namespaces, or name one in vain.
Reply<> check_scope(const Call& call) {
  if (!call.kind().served) return resource::no_such_kind(call.ref.type);
  const bool namespaced = call.kind().info.namespaced;
  if (namespaced == !call.ref.ns.empty()) return {};
  if (namespaced && !call.ref.name.empty()) return no_such_route();
  if (is_get(call.request())) return {};
  return namespaced ? wrong_method() : no_such_route();
}

class Router final : public Api {
 public:
  Router(resource::Engine& engine, ApiOptions options)
      : service_{engine, std::move(options),
                 std::make_shared<net::WorkerPool>(
                     std::max(engine.reads_are_quick() ? min_workers : min_waiting_workers,
                              std::thread::hardware_concurrency()),
                     max_waiting_requests)} {}
  ~Router() override { service_.workers->stop(); }

  void handle(const net::ExchangePtr& exchange) override {
    if (const Reply<> routed = route(exchange); !routed) {
      exchange->respond(status_response(routed.error()));
    }
  }

 private:
  Reply<> route(const net::ExchangePtr& exchange) {
    const net::Request& request = exchange->request();
    std::vector<std::string> path = request.segments();
    Call call{exchange, {}, Query(request)};
    if (path.size() == 1 && is_get(request) && answers_health(path[0], call)) return {};

    std::optional<resource::Caller> caller = service_.options.authenticate(request);
    if (!caller) return resource::refuse(Reason::unauthorized, "Unauthorized");
    call.caller = std::move(*caller);

    if (path.empty()) return no_such_route();
    if (is_about_objects(path)) {
      auto object = parse_api_path(path);
      if (!object) return no_such_route();
      return route_object(std::move(call), std::move(*object));
    }
    if (request.path() == resource::wire::commit_path) return route_commit(std::move(call));
    return route_document(std::move(call), path);
  }

  bool answers_health(std::string_view name, const Call& call) {
    if (name == "livez") {
      call.exchange->respond(net::text_response(200, "ok"));
    } else if (name == "readyz" || name == "healthz") {
      on_worker(call, answer_readiness);
    } else {
      return false;
    }
    return true;
  }

  Reply<> route_commit(Call call) {
    if (call.request().method != "POST") return wrong_method();
    KEELSON_TRY(resource::authorize(call.caller, {"create", "keelson.dev", "commits"}));
    with_body(std::move(call), resource::max_commit_bytes, answer_commit);
    return {};
  }

  Reply<> route_document(Call call, const std::vector<std::string>& path) {
    const auto is_open_api = [&](std::string_view version) {
      return path.size() > 1 && path[0] == "openapi" && path[1] == version;
    };
    const bool is_version = path.size() == 1 && path[0] == "version";
    if (!is_version && !is_open_api("v2") && !is_open_api("v3") && path[0] != "api" &&
        path[0] != "apis" && call.request().path() != resource::wire::kinds_path) {
      return no_such_route();
    }
    if (!is_get(call.request())) return wrong_method();
    if (is_version) {
      call.exchange->respond(json_response(200, version_document()));
    } else if (is_open_api("v2")) {
      // An empty protobuf document. Clients need one to exist, and then validate on the server.
      call.exchange->respond(net::make_response(200, "application/octet-stream", {}));
    } else {
      on_worker(std::move(call), answer_document);
    }
    return {};
  }

  Reply<> route_object(Call call, ObjectPath path) {
    if (std::ranges::count(review_kinds(), path.ref.type, &resource::KindInfo::type) > 0) {
      if (call.request().method != "POST" || !path.ref.name.empty()) return wrong_method();
      call.ref = std::move(path.ref);
      with_body(std::move(call), max_review_bytes, answer_review);
      return {};
    }
    const auto allow = [&](std::string_view verb) {
      const resource::Ref& ref = path.ref;
      return resource::authorize(
          call.caller, {verb, ref.type.group, ref.type.plural, path.subresource, ref.ns, ref.name});
    };
    for (const SubresourceRoute& extra : service_.options.subresources) {
      if (extra.name != path.subresource || extra.type != path.ref.type) continue;
      KEELSON_TRY(allow(is_get(call.request()) ? "get" : "create"));
      extra.handle(call.exchange, path.ref, call.caller);
      return {};
    }
    const std::optional<Operation> operation = operation_of(call, path);
    if (!operation) return wrong_method();
    KEELSON_TRY(allow(operation->verb));
    const auto part = resource::wire::parse_subresource(path.subresource);
    if (!part) return no_such_route();
    call.ref = std::move(path.ref);
    call.part = *part;
    call.is_about_kind = true;
    dispatch(std::move(call), operation->answer);
    return {};
  }

  void dispatch(Call call, Answer answer) {
    if (!is_get(call.request())) return with_body(std::move(call), max_body_bytes, answer);
    // Copying one object from an embedded store costs less than handing it to another thread.
    if (answer == answer_get && service_.engine.reads_are_quick() &&
        call.part == resource::Subresource::none &&
        accepted_shape(call.request(), call.query) == resource::Shape::object) {
      if (auto served = service_.engine.catalog().known(call.ref.type)) {
        call.served = std::move(*served);
        return run(call, answer);
      }
    }
    on_worker(std::move(call), answer);
  }

  void with_body(Call call, std::size_t max_bytes, Answer answer) {
    const net::ExchangePtr exchange = call.exchange;
    net::read_body(
        exchange, max_bytes,
        [this, call = std::move(call), max_bytes, answer](Result<std::string> body) mutable {
          if (!body) {
            return call.exchange->respond(
                status_response({Reason::too_large,
                                 fmt::format("Request entity too large: limit is {}", max_bytes)}));
          }
          call.body = std::move(*body);
          on_worker(std::move(call), answer);
        });
  }

  void on_worker(Call call, Answer answer) {
    const net::ExchangePtr exchange = call.exchange;
    if (service_.workers->submit(
            [this, call = std::move(call), answer]() mutable { run(call, answer); })) {
      return;
    }
    exchange->respond(
        status_response({Reason::too_many_requests, "too many requests are waiting; try again"}));
  }

  void run(Call& call, Answer answer) {
    if (const Reply<> answered = try_answer(call, answer); !answered) {
      call.exchange->respond(status_response(answered.error()));
    }
  }

  Reply<> try_answer(Call& call, Answer answer) try {
    if (call.is_about_kind) {
      if (!call.served.kind) {
        KEELSON_LET(served, service_.engine.catalog().find(call.ref.type));
        call.served = std::move(served);
      }
      KEELSON_TRY(check_scope(call));
    }
    return answer(service_, call);
  } catch (const Json::exception& problem) {
    return resource::unexpected_form(problem.id);
  }

  Service service_;
};

}  // namespace

std::unique_ptr<Api> make_api(resource::Registry& registry, ApiOptions options) {
  return std::make_unique<Router>(registry.engine(), std::move(options));
}

}  // namespace keelson::rest
