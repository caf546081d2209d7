#include "bench/resource/widgets.h"

#include <fmt/format.h>

#include <chrono>
#include <functional>
#include <thread>
#include <utility>

namespace keelson::bench {
namespace {

// New objects go to a namespace of their own, so that the list keeps its size.
const std::string stored_widgets = "/apis/bench.test/v1/namespaces/default/widgets";
const std::string fresh_widgets = "/apis/bench.test/v1/namespaces/fresh/widgets";
constexpr std::int64_t shards = 100;
constexpr std::string_view json_type = "application/json";

constexpr std::string_view widget_definition = R"({
  "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
  "metadata": {"name": "widgets.bench.test"},
  "spec": {"group": "bench.test", "scope": "Namespaced",
    "names": {"plural": "widgets", "kind": "Widget"},
    "versions": [{"name": "v1", "served": true, "storage": true, "subresources": {"status": {}},
      "schema": {"openAPIV3Schema": {"type": "object", "properties": {
        "spec": {"type": "object", "required": ["image"],
          "x-kubernetes-validations": [{"rule": "self.replicas <= self.maxReplicas"}],
          "properties": {
            "image": {"type": "string", "pattern": "^[a-z0-9./:-]+$"},
            "replicas": {"type": "integer", "minimum": 0},
            "maxReplicas": {"type": "integer", "default": 10},
            "policy": {"type": "string", "enum": ["Always", "Never"], "default": "Always"},
            "round": {"type": "integer"},
            "args": {"type": "array", "items": {"type": "string"}},
            "ports": {"type": "array", "x-kubernetes-list-type": "map",
              "x-kubernetes-list-map-keys": ["name"],
              "items": {"type": "object", "required": ["name"], "properties": {
                "name": {"type": "string"}, "port": {"type": "integer"}}}}}},
        "status": {"type": "object", "properties": {"ready": {"type": "boolean"}}}}}}}]}})";

std::string widget(std::int64_t number, std::string_view more_spec = "") {
  return fmt::format(
      R"({{"apiVersion":"bench.test/v1","kind":"Widget","metadata":{{"name":"w-{}",)"
      R"("labels":{{"app":"shop","shard":"s{}"}}}},"spec":{{{}"image":"example.test/shop:1.2.3",)"
      R"("replicas":3,"args":["--listen",":8080"],"ports":[{{"name":"http","port":8080}}]}}}})",
      number, number % shards, more_spec);
}

std::int64_t occurrences(std::string_view text, std::string_view part) {
  std::int64_t count = 0;
  const std::boyer_moore_horspool_searcher searcher(part.begin(), part.end());
  for (auto found = searcher(text.begin(), text.end()); found.first != text.end();
       found = searcher(found.second, text.end())) {
    ++count;
  }
  return count;
}

bool is_widget(const LoadReply& reply, int status) {
  return reply.status == status && reply.body.find(R"("policy":"Always")") != std::string::npos;
}

}  // namespace

Widgets::Widgets(const ControlPlane& plane, std::int64_t stored) : plane_(plane), stored_(stored) {
  const auto create_one = [&](const std::string& collection, std::string_view body) {
    (void)run({.requests = 1,
               .make =
                   [&](Turn, LoadRequest& request) {
                     request.method = "POST";
                     request.target = collection;
                     request.body = body;
                   },
               .check = [](Turn, const LoadReply& reply) { return reply.status == 201; }},
              json_type);
  };
  create_one("/api/v1/namespaces",
             R"({"apiVersion":"v1","kind":"Namespace","metadata":{"name":"fresh"}})");
  create_one("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", widget_definition);
  // kube-apiserver delays creates during a definition's first five seconds.
  std::this_thread::sleep_for(std::chrono::seconds(6));
  post({.in_flight = 64, .requests = stored}, stored_widgets);
}

Measured Widgets::run(Load load, std::string_view content_type) const {
  load.url = plane_.url;
  load.tls = plane_.tls;
  const net::Headers headers{{"authorization", "Bearer " + plane_.token},
                             {"content-type", content_type},
                             {"user-agent", "bench"}};
  load.make = [&headers, make = std::move(load.make)](Turn turn, LoadRequest& request) {
    if (request.headers.empty()) request.headers = headers;
    make(turn, request);
  };
  return with_cpu(plane_.pids, [&] { return run_load(load); });
}

Measured Widgets::post(Load pace, const std::string& collection) {
  pace.make = [&](Turn, LoadRequest& request) {
    request.method = "POST";
    request.target = collection;
    request.body = widget(created_++);
  };
  pace.check = [](Turn, const LoadReply& reply) { return is_widget(reply, 201); };
  return run(std::move(pace), json_type);
}

Measured Widgets::create(Load pace) { return post(std::move(pace), fresh_widgets); }

Measured Widgets::apply(Load pace) {
  pace.make = [&](Turn, LoadRequest& request) {
    const std::int64_t number = applied_++ % stored_;
    request.method = "PATCH";
    request.target = fmt::format("{}/w-{}?fieldManager=applier", stored_widgets, number);
    request.body = widget(number, fmt::format(R"("round":{},)", applied_));
  };
  pace.check = [](Turn, const LoadReply& reply) { return is_widget(reply, 200); };
  return run(std::move(pace), "application/apply-patch+yaml");
}

Measured Widgets::get(Load pace) const {
  pace.make = [&](Turn turn, LoadRequest& request) {
    constexpr std::int64_t stride = 7919;  // a prime, to scatter the reads
    request.target = fmt::format("{}/w-{}", stored_widgets, turn.index * stride % stored_);
  };
  pace.check = [](Turn, const LoadReply& reply) { return is_widget(reply, 200); };
  return run(std::move(pace), json_type);
}

Measured Widgets::list_some(Load pace, const std::string& query, std::int64_t count) const {
  pace.make = [&](Turn, LoadRequest& request) { request.target = stored_widgets + query; };
  pace.check = [&](Turn, const LoadReply& reply) {
    return reply.status == 200 &&
           occurrences(reply.body, R"("image":"example.test/shop:1.2.3")") == count;
  };
  return run(std::move(pace), json_type);
}

Measured Widgets::list(Load pace) const { return list_some(std::move(pace), "", stored_); }

Measured Widgets::select(Load pace) const {
  return list_some(std::move(pace), "?labelSelector=shard%3Ds0", (stored_ + shards - 1) / shards);
}

Measured Widgets::refuse(Load pace) const {
  pace.make = [&](Turn turn, LoadRequest& request) {
    request.method = "POST";
    request.target = fresh_widgets;
    request.body = widget(created_ + turn.index, R"("maxReplicas":2,)");
  };
  pace.check = [](Turn, const LoadReply& reply) {
    return reply.status == 422 && reply.body.find("failed rule") != std::string::npos;
  };
  return run(std::move(pace), json_type);
}

Measured Widgets::print_table() const {
  return milliseconds_of([&] {
    if (occurrences(test::run_ok(plane_.command({"get", "widgets"})), "\nw-") != stored_) {
      throw std::runtime_error("the table lacks rows");
    }
  });
}

Measured Widgets::apply_file(int objects) {
  test::Command command = plane_.command({"apply", "-n", "fresh", "-f", "-"});
  for (int i = 0; i < objects; ++i) command.input += widget(created_++);
  return milliseconds_of([&] {
    if (occurrences(test::run_ok(command), "/w-") != objects) {
      throw std::runtime_error("not every object was applied");
    }
  });
}

}  // namespace keelson::bench
