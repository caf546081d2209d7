#include "controllers/edge/link.h"

#include <absl/random/random.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <set>
#include <thread>

#include "api/client/connection.h"
#include "api/resource/codec.h"
#include "controllers/placement/alarm.h"
#include "controllers/runtime/work_queue.h"

namespace keelson::edge {
namespace {

using placement::Instant;
using placement::Steady;

constexpr controllers::Backoff dial_backoff{std::chrono::milliseconds(100),
                                            std::chrono::seconds(5)};
// However short the Location's silence, a busy hub or a slow line gets this long to answer.
constexpr std::chrono::seconds least_patience{5};
// Of keys, messages and statuses. Escaping can make JSON several times as long.
constexpr size_t most_request_bytes = size_t{128} << 10;
// The hub holds a request of every site at once after it restarts. So they are small, unless there
// would be very many.
constexpr size_t least_request_bytes = size_t{8} << 10;
constexpr size_t request_bytes_per_object = 64;

// Spread out, so that the sites of a restarted hub do not all dial at once.
Instant after_setbacks(int setbacks) {
  const auto delay = dial_backoff.after(setbacks);
  return Steady::now() + delay / 2 +
         std::chrono::microseconds(absl::Uniform<int64_t>(absl::BitGen(), 0, delay.count() / 2));
}

Trouble trouble_from(const Error& error) {
  if (error.code == Code::unauthenticated || error.code == Code::permission_denied) {
    return {"Refused",
            "the hub refuses this site's credential; join again, with a token from "
            "`keelson location token`"};
  }
  return {error.code == Code::not_found ? "NoLocation" : "Offline", error.message};
}

template <typename Message>
net::ClientRequest post_of(std::string_view path, const Message& message) {
  return {.method = "POST",
          .target = std::string(path),
          .headers = {{"content-type", "application/json"}},
          .body = resource::to_text(controllers::encode_fields(message))};
}

// One thread reads the mailbox, and another sends reports.
class DiallingLink final : public Link {
 public:
  DiallingLink(LinkOptions options, std::vector<std::unique_ptr<net::HttpClient>> clients)
      : options_(std::move(options)),
        clients_(std::move(clients)),
        held_(std::move(options_.held)),
        hub_id_(options_.hub_id),
        held_sum_(held_.sum) {}

  void start() override {
    reader_ = std::jthread([this](const std::stop_token& stop) { keep_reading(stop); });
    reporter_ = std::jthread([this](const std::stop_token& stop) { keep_reporting(stop); });
  }

  void report(ReportChanges changes) override {
    {
      const std::lock_guard lock(mutex_);
      for (auto& [key, report] : changes) {
        unsent_.insert(key);
        report ? static_cast<void>(reports_[key] = std::move(*report))
               : static_cast<void>(reports_.erase(key));
      }
      if (std::exchange(has_reported_, true) && changes.empty()) return;
    }
    reporter_alarm_.ring();
  }

 private:
  net::HttpClient& instance(size_t turn) const { return *clients_[turn % clients_.size()]; }
  [[nodiscard]] std::chrono::seconds patience() const {
    return std::max(silence_.load(), least_patience);
  }

  [[nodiscard]] std::chrono::milliseconds beat() const {
    return std::chrono::milliseconds(silence_.load()) / placement::beats_per_silence;
  }

  void note(std::optional<Trouble>& side, std::optional<Trouble> trouble) {
    const std::lock_guard lock(trouble_mutex_);
    side = std::move(trouble);
    const auto& worst = reading_trouble_ ? reading_trouble_ : reporting_trouble_;
    if (std::exchange(told_, worst) != worst && options_.on_trouble) options_.on_trouble(worst);
  }

  void keep_reading(const std::stop_token& stop) {
    int setbacks = 0;
    for (size_t turn = 0;; ++turn) {
      const Instant began = Steady::now();
      const Result<Trouble> ending = read_mailbox(instance(turn), stop);
      if (stop.stop_requested()) return;
      note(reading_trouble_, ending ? *ending : trouble_from(ending.error()));
      setbacks = Steady::now() - began > dial_backoff.max && ending ? 1 : setbacks + 1;
      if (!reader_alarm_.wait(stop, after_setbacks(setbacks))) return;
    }
  }

  // Returns why a connection that the hub accepted has ended.
  Result<Trouble> read_mailbox(net::HttpClient& http, const std::stop_token& stop) {
    placement::Subscription subscription{.hub = pinned()};
    for (const auto& [key, parcel] : held_.parcels) subscription.held[key] = parcel->digest;
    net::ClientRequest request = post_of(placement::mailbox_path, subscription);
    request.timeout = std::max(patience(), placement::default_silence);
    request.stop = stop;
    KEELSON_LET(stream, http.open(request));
    if (net::Response refusal = stream->head(); refusal.status != 200) {
      refusal.body = stream->read_all(patience()).value_or("");
      return fail(client::failure_of(refusal));
    }
    placement::Receiver receiver(held_);
    Instant moved = Steady::now();
    for (;;) {
      const auto bytes = stream->read(std::max(receiver.silence(), least_patience));
      if (!bytes) return Trouble{"Offline", "the link to the hub broke: " + bytes.error().message};
      if (!*bytes) return Trouble{"Offline", "the hub has closed the link"};
      KEELSON_LET(whole, receiver.take(**bytes));
      if (!subscription.hub.empty() && !receiver.hub().empty() &&
          receiver.hub() != subscription.hub) {
        return stranger(subscription.hub, receiver.hub());
      }
      if (whole || receiver.in_mid_change()) moved = Steady::now();
      if (whole) KEELSON_TRY(hand_over(std::move(*whole)));
      // An instance that is cut off from its store goes on sending heartbeats.
      if (Steady::now() - std::max(moved, behind_since_.load()) > 2 * patience()) {
        return Trouble{"Offline", "this instance of the hub is behind its leader"};
      }
    }
  }

  static Trouble stranger(const std::string& followed, const std::string& found) {
    return {
        "OtherHub",
        fmt::format("the hub's store is {1}, and this site follows {0}: the hub was wiped, or is "
                    "the wrong one. Restore it, or start this site with --accept-hub {1} to "
                    "replace what it holds with what that hub sends",
                    followed, found)};
  }

  Result<> hand_over(placement::Contents contents) {
    {
      const std::lock_guard lock(mutex_);
      hub_id_ = contents.hub;
    }
    KEELSON_TRY(options_.on_contents(contents));
    held_ = std::move(contents);
    held_sum_ = held_.sum;
    note(reading_trouble_, std::nullopt);
    // The hub is in reach, so there is no need to wait out a delay.
    if (is_backing_off_.exchange(false)) reporter_alarm_.ring();
    return {};
  }

  std::string pinned() {
    const std::lock_guard lock(mutex_);
    return hub_id_;
  }

  void keep_reporting(const std::stop_token& stop) {
    int setbacks = 0;
    size_t turn = 0;
    // It dials once there is something to say. A handshake holds large buffers on the hub, so a
    // fleet that starts together should not have two under way for each site.
    Instant next = Steady::now() + beat();
    while (reporter_alarm_.wait(stop, next)) {
      if (is_backing_off_ && Steady::now() < next) continue;
      const Result<bool> more = send_reports(instance(turn), stop);
      if (stop.stop_requested()) return;
      is_backing_off_ = !more;
      if (more) {
        setbacks = 0;
        note(reporting_trouble_, std::nullopt);
        next = *more ? Instant() : Steady::now() + beat();
        continue;
      }
      next = after_setbacks(++setbacks);
      // Nothing is known of the mailbox, so the reader has no reason to doubt its own.
      behind_since_ = placement::never;
      if (more.error().code == Code::conflict) continue;
      ++turn;
      note(reporting_trouble_, trouble_from(more.error()));
    }
  }

  placement::Reports next_reports() {
    const std::lock_guard lock(mutex_);
    placement::Reports reports{.hub = hub_id_, .first = session_ == 0};
    if (reports.first) {
      session_ = absl::Uniform<int64_t>(absl::BitGen(), 1, INT64_MAX);
      is_complete_ = false;
      unsent_.clear();
      for (const auto& [key, report] : reports_) unsent_.insert(key);
    }
    const size_t limit = std::clamp(reports_.size() * request_bytes_per_object, least_request_bytes,
                                    most_request_bytes);
    for (size_t bytes = 0; !unsent_.empty() && bytes < limit;) {
      std::string key = std::move(unsent_.extract(unsent_.begin()).value());
      bytes += key.size();
      if (const auto found = reports_.find(key); found != reports_.end()) {
        bytes += found->second.status.size() + found->second.message.size();
        reports.changed.insert(*found);
      } else {
        reports.gone.push_back(std::move(key));
      }
    }
    is_complete_ = is_complete_ || (has_reported_ && unsent_.empty());
    reports.session = session_;
    reports.complete = is_complete_;
    return reports;
  }

  // True if there is more to send.
  Result<bool> send_reports(net::HttpClient& http, const std::stop_token& stop) {
    const placement::Reports reports = next_reports();
    net::ClientRequest request = post_of(placement::reports_path, reports);
    const bool is_heartbeat = !reports.first && reports.changed.empty() && reports.gone.empty();
    request.timeout = is_heartbeat ? patience() : std::max(patience(), placement::default_silence);
    request.stop = stop;
    const Result<placement::Receipt> receipt =
        http.send(request).and_then([](const net::Response& reply) -> Result<placement::Receipt> {
          if (reply.status != 200) return fail(client::failure_of(reply));
          return placement::parse_message<placement::Receipt>(reply.body);
        });
    const std::lock_guard lock(mutex_);
    if (!receipt) {
      if (!is_heartbeat || receipt.error().code == Code::conflict) session_ = 0;
      return fail(receipt.error());
    }
    silence_ = std::clamp(receipt->silence, std::chrono::seconds(1), placement::max_silence);
    const bool agrees = receipt->sum.value_or(held_sum_) == held_sum_;
    behind_since_ = agrees ? placement::never : std::min(behind_since_.load(), Steady::now());
    return !unsent_.empty();
  }

  LinkOptions options_;
  const std::vector<std::unique_ptr<net::HttpClient>> clients_;
  placement::Contents held_;  // The reader's own.

  std::mutex mutex_;  // Guards the next six members.
  std::string hub_id_;
  std::map<std::string, placement::Report> reports_;
  std::set<std::string> unsent_;
  int64_t session_ = 0;
  bool has_reported_ = false;
  bool is_complete_ = false;

  std::mutex trouble_mutex_;  // Guards the next three, and keeps `on_trouble` in order.
  std::optional<Trouble> reading_trouble_ = Trouble{"Offline", "the hub has not answered yet"};
  std::optional<Trouble> reporting_trouble_;
  std::optional<Trouble> told_ = reading_trouble_;

  std::atomic<placement::Digest> held_sum_;
  std::atomic<std::chrono::seconds> silence_ = placement::default_silence;
  // Since when the leader has said that the site should hold another mailbox.
  std::atomic<Instant> behind_since_ = placement::never;
  std::atomic<bool> is_backing_off_ = false;
  placement::Alarm reader_alarm_;
  placement::Alarm reporter_alarm_;
  std::jthread reader_;
  std::jthread reporter_;
};

}  // namespace

Result<std::unique_ptr<Link>> Link::create(LinkOptions options) {
  if (options.hubs.empty()) return fail(Code::invalid_argument, "the hub's address is needed");
  net::HttpClientOptions http{.tls = {.ca_pem = options.ca_pem},
                              .connect_timeout = least_patience,
                              .max_body_bytes = placement::max_reports_bytes};
  http.headers.add("authorization", "Bearer " + options.token);
  std::vector<std::unique_ptr<net::HttpClient>> clients;
  for (const net::Endpoint& hub : options.hubs) {
    KEELSON_LET(client, net::HttpClient::create(hub, http));
    clients.push_back(std::move(client));
  }
  return std::make_unique<DiallingLink>(std::move(options), std::move(clients));
}

}  // namespace keelson::edge
