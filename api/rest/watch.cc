// Watches: one event on each line, for as long as the peer reads them.
#include <atomic>

#include "api/resource/codec.h"
#include "api/resource/wire.h"
#include "api/rest/call.h"
#include "api/rest/pump.h"

namespace keelson::rest {
namespace {

constexpr std::chrono::seconds usual_bookmark_interval{60};
constexpr std::chrono::seconds batched_bookmark_interval{1};
constexpr std::chrono::seconds longest_watch = std::chrono::years(10);

class WatchWriter final : public Pump {
 public:
  WatchWriter(const Service& service, const Call& call)
      : Pump(call.exchange, service.workers),
        service_(service),
        sends_bookmarks_(call.query.flag("allowWatchBookmarks")),
        marks_batches_(call.query.flag("keelsonBatches")) {}

  Reply<> start(const Call& call, resource::StreamOptions options, std::chrono::seconds timeout) {
    options.wake = [this] { nudge(); };
    KEELSON_LET(stream, service_.engine.watch(call.caller, call.served, call.selection(),
                                              std::move(options)));
    stream_ = std::move(stream);
    if (sends_bookmarks_) schedule_bookmark();
    if (timeout > timeout.zero()) later(timeout, [](WatchWriter& self) { self.timed_out_ = true; });
    return {};
  }

  net::Pull stop(std::string& /*out*/) override { return net::Pull::done; }

 private:
  void later(net::Duration delay, void (*action)(WatchWriter&)) {
    exchange().after(delay, [weak = weak_from_this(), action] {
      const auto self = std::static_pointer_cast<WatchWriter>(weak.lock());
      if (!self) return;
      action(*self);
      self->nudge();
    });
  }

  void schedule_bookmark() {
    later(marks_batches_ ? batched_bookmark_interval : usual_bookmark_interval,
          [](WatchWriter& self) {
            self.bookmark_due_ = true;
            self.schedule_bookmark();
          });
  }

  net::Pull produce(std::string& out) override {
    const auto sink = [&](resource::EventType type, std::string_view object, Revision) {
      append_event(resource::wire::name_of(type), object, out);
    };
    const bool last = timed_out_;
    const Reply<bool> more = stream_->poll(sink);
    // Asked after the poll, so that nothing written after a revocation can be in `out`.
    if (!service_.options.authenticate(exchange().request())) {
      out.clear();
      return end_with({Reason::unauthorized, "Unauthorized"}, out);
    }
    if (!more) return end_with(more.error(), out);
    if (sends_bookmarks_ && (bookmark_due_.exchange(false) || last)) stream_->bookmark(sink);
    if (marks_batches_ && !out.empty()) out += '\n';
    if (last) return net::Pull::done;
    return *more ? net::Pull::more : net::Pull::idle;
  }

  // After a clean close, clients resume where they were; after an error, they list again.
  static net::Pull end_with(const resource::Status& status, std::string& out) {
    if (status.reason != Reason::unavailable) {
      append_event("ERROR", resource::to_text(status.to_json()), out);
    }
    return net::Pull::done;
  }

  const Service& service_;
  const bool sends_bookmarks_;
  const bool marks_batches_;
  std::atomic<bool> bookmark_due_ = false;
  std::atomic<bool> timed_out_ = false;
  std::unique_ptr<resource::Stream> stream_;
};

Reply<resource::StreamOptions> stream_options(const Call& call) {
  const Query& query = call.query;
  KEELSON_LET(version, query.resource_version());
  const bool says = query.has("sendInitialEvents");
  if (query.text("resourceVersionMatch") != (says ? "NotOlderThan" : "")) {
    return invalid_parameter(
        "ListOptions",
        schema::forbidden(
            "resourceVersionMatch",
            says ? "sendInitialEvents requires setting resourceVersionMatch to NotOlderThan"
                 : "resourceVersionMatch is forbidden for watch unless "
                   "sendInitialEvents is provided"));
  }
  const bool asks = query.flag("sendInitialEvents");
  return resource::StreamOptions{
      .shape = accepted_shape(call.request(), query),
      .version = version,
      .initial_events = says ? asks : !version,
      .mark_end_of_initial_events = asks && query.flag("allowWatchBookmarks"),
      // Kubernetes clients take a version for complete as soon as they see its first event.
      .repeat_shared_version = !query.flag("keelsonBatches")};
}

}  // namespace

void append_event(std::string_view type, std::string_view object, std::string& out) {
  out.append(R"({"type":")").append(type).append(R"(","object":)").append(object).append("}\n");
}

Reply<> answer_watch(const Service& service, const Call& call) {
  KEELSON_LET(options, stream_options(call));
  KEELSON_LET(seconds, call.query.count("timeoutSeconds"));
  auto writer = std::make_shared<WatchWriter>(service, call);
  KEELSON_TRY(writer->start(call, std::move(options),
                            std::min(std::chrono::seconds(seconds), longest_watch)));
  call.exchange->respond(reply_to_read(call.kind(), {}), std::move(writer));
  return {};
}

}  // namespace keelson::rest
