#include "controllers/hub/hub.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <mutex>
#include <thread>

#include "api/rest/api.h"
#include "controllers/hub/follower.h"
#include "controllers/hub/mailboxes.h"
#include "controllers/hub/view.h"
#include "controllers/runtime/guarded_call.h"

namespace keelson::hub {
namespace {

// A site has one stream and one report under way.
constexpr int max_queued_for_site = 4;
constexpr int max_queued_for_viewers = 1024;
// Nothing announces a change of leader.
constexpr std::chrono::milliseconds term_check{250};
constexpr std::chrono::milliseconds admission_check{10};

void turn_away(net::Exchange& exchange, resource::Reason reason, std::string message) {
  exchange.respond(rest::status_response({reason, std::move(message)}));
}

// All of its state belongs to its one thread, but for the queue of requests.
class RunningHub final : public Hub {
 public:
  RunningHub(resource::Client& client, const leader::Leadership& leadership,
             resource::KindPtr mailbox_kind)
      : client_(client),
        leadership_(leadership),
        mailboxes_(std::move(mailbox_kind), sites_, wake_),
        thread_([this](const std::stop_token& stop) { run(stop); }) {}

  void stream_mailbox(const net::ExchangePtr& exchange, const std::string& location) override {
    enqueue_post(exchange, location, placement::max_subscription_bytes, &RunningHub::subscribe);
  }

  void hear_reports(const net::ExchangePtr& exchange, const std::string& location) override {
    enqueue_post(exchange, location, placement::max_reports_bytes, &RunningHub::hear);
  }

  void show_mailboxes(const net::ExchangePtr& exchange) override {
    if (exchange->request().method == "GET") return enqueue({exchange, {}, {}, &RunningHub::show});
    turn_away(*exchange, resource::Reason::method_not_allowed,
              "a Mailbox is read-only: change a Placement or a Location");
  }

  void note_rewind() override { view_.note_rewind(); }

 private:
  struct Request;
  using Answer = Result<> (RunningHub::*)(const Request&);
  struct Request {
    net::ExchangePtr exchange;
    std::string location;  // Empty for a viewer.
    std::string body;
    Answer answer;
  };
  // A site that waits for this instance to catch up with the store. Otherwise one that lags could
  // take back what another has delivered.
  struct Applicant {
    net::ExchangePtr exchange;
    placement::Subscription subscription;
    Revision head;
  };

  void enqueue_post(const net::ExchangePtr& exchange, const std::string& location, size_t max_bytes,
                    Answer answer) {
    if (exchange->request().method != "POST") {
      return turn_away(*exchange, resource::Reason::method_not_allowed, "this route takes POST");
    }
    net::read_body(exchange, max_bytes, [=, this](Result<std::string> body) {
      if (!body) return turn_away(*exchange, resource::Reason::too_large, body.error().message);
      enqueue({exchange, location, std::move(*body), answer});
    });
  }

  void enqueue(Request request) {
    std::unique_lock lock(queue_mutex_);
    const int limit = request.location.empty() ? max_queued_for_viewers : max_queued_for_site;
    if (++queued_for_[request.location] > limit) {
      lock.unlock();
      return turn_away(*request.exchange, resource::Reason::too_many_requests, "the hub is busy");
    }
    queue_.push_back(std::move(request));
    lock.unlock();
    wake_();
  }

  std::vector<Request> take_queue() {
    const std::lock_guard lock(queue_mutex_);
    queued_for_.clear();
    return std::exchange(queue_, {});
  }

  void run(const std::stop_token& stop) {
    for (placement::Instant next; alarm_->wait(stop, next);) next = turn();
  }

  // Returns when the next turn is due.
  placement::Instant turn() {
    const std::vector<Request> requests = take_queue();
    if (std::ranges::any_of(requests, [](const Request& one) { return !one.location.empty(); })) {
      view_.widen();
    }
    follow_term();
    if (view_.update()) follow_fleet();
    spread_touches();
    for (const Request& request : requests) {
      // Its site has given up and will send it again, so work on it would only slow the rest.
      if (request.exchange->closed()) continue;
      const Result<> answered =
          controllers::guarded_call([&] { return (this->*request.answer)(request); });
      if (!answered) request.exchange->respond(rest::status_response(answered.error()));
    }
    admit_applicants();

    const placement::Instant now = placement::Steady::now();
    placement::Instant next = std::min(view_.next_update(), sites_.expire(now));
    spread_touches();
    mailboxes_.work();
    if (term_ && view_.fleet() != nullptr) {
      next = std::min(next, publisher_.work(*view_.fleet(), term_->number));
    }
    if (!applicants_.empty()) next = std::min(next, now + admission_check);
    const bool is_alone = term_ && !term_->number;
    return view_.is_wide() && !is_alone ? std::min(next, now + term_check) : next;
  }

  void follow_term() {
    const std::optional<leader::Term> term = leadership_.term();
    if (std::exchange(term_, term) == term) return;
    sites_.forget_reports(placement::Steady::now());
    mailboxes_.break_off();
    publisher_.fleet_changed();
  }

  void follow_fleet() {
    const placement::Fleet& fleet = *view_.fleet();
    sites_.follow(fleet, placement::Steady::now());
    publisher_.fleet_changed();
    const bool is_other_store = std::exchange(hub_id_, fleet.id()) != fleet.id();
    std::erase_if(followers_, [&](const auto& entry) {
      const auto& [location, follower] = entry;
      is_other_store ? follower->exchange().abort() : offer(location, *follower);
      return is_other_store || follower->exchange().closed();
    });
  }

  void spread_touches() {
    const placement::Touches touches = sites_.take_touches();
    publisher_.touch(touches);
    mailboxes_.touch(touches);
  }

  // No Placement selects a site that has no Location.
  void offer(const std::string& location, Follower& follower) {
    const placement::Site* site = sites_.find(location);
    site != nullptr ? follower.offer(site->bundle, site->silence)
                    : follower.offer(nothing_, placement::default_silence);
  }

  Result<> subscribe(const Request& request) {
    KEELSON_LET(subscription, placement::parse_message<placement::Subscription>(request.body));
    if (subscription.held.size() > placement::max_mailbox_objects) {
      return fail(Code::too_large, "a mailbox holds {} objects", placement::max_mailbox_objects);
    }
    Applicant& applicant = applicants_[request.location];
    if (applicant.exchange) applicant.exchange->abort();
    applicant = {request.exchange, std::move(subscription), {}};
    return {};
  }

  void admit_applicants() {
    std::optional<Result<Revision>> head;  // One read serves all who came before it.
    for (auto at = applicants_.begin(); at != applicants_.end();) {
      auto& [location, applicant] = *at;
      if (!applicant.head && !head) head = placement::read_head(client_);
      if (!applicant.head && *head) applicant.head = **head;
      if (!applicant.head) {
        applicant.exchange->respond(rest::status_response(head->error()));
      } else if (view_.seek(applicant.head)) {
        admit(location, applicant);
      } else if (!applicant.exchange->closed()) {
        ++at;
        continue;
      }
      at = applicants_.erase(at);
    }
  }

  void admit(const std::string& location, const Applicant& applicant) {
    const std::string& pinned = applicant.subscription.hub;
    if (!pinned.empty() && pinned != hub_id_) {
      return applicant.exchange->respond(
          net::text_response(200, placement::hub_line(hub_id_, placement::default_silence)));
    }
    std::shared_ptr<Follower>& follower = followers_[location];
    if (follower) follower->exchange().abort();
    follower = std::make_shared<Follower>(applicant.exchange, hub_id_, applicant.subscription);
    offer(location, *follower);
  }

  [[nodiscard]] Result<> check_leading() const {
    if (!term_) return fail(Code::unavailable, "this instance does not lead; try again");
    if (view_.fleet() != nullptr || !hub_id_.empty()) return {};
    return fail(Code::unavailable, "the hub is still reading its store; try again");
  }

  Result<> hear(const Request& request) {
    KEELSON_TRY(check_leading());
    KEELSON_LET(reports, placement::parse_message<placement::Reports>(request.body));
    KEELSON_LET(receipt,
                sites_.hear(request.location, std::move(reports), placement::Steady::now()));
    request.exchange->respond(rest::json_response(200, controllers::encode_fields(receipt)));
    return {};
  }

  Result<> show(const Request& request) {
    KEELSON_TRY(check_leading());
    mailboxes_.answer(request.exchange);
    return {};
  }

  resource::Client& client_;
  const leader::Leadership& leadership_;
  // Shared with replies that may outlive the hub.
  const std::shared_ptr<placement::Alarm> alarm_ = std::make_shared<placement::Alarm>();
  const std::function<void()> wake_ = [alarm = alarm_] { alarm->ring(); };

  std::mutex queue_mutex_;
  std::vector<Request> queue_;
  absl::flat_hash_map<std::string, int> queued_for_;

  const placement::BundlePtr nothing_ = placement::Bundle::of({});
  std::optional<leader::Term> term_;
  std::string hub_id_;
  placement::Sites sites_;
  Publisher publisher_{client_, sites_};
  View view_{client_, publisher_, wake_};
  Mailboxes mailboxes_;
  std::map<std::string, Applicant> applicants_;
  std::map<std::string, std::shared_ptr<Follower>> followers_;
  std::jthread thread_;
};

}  // namespace

std::vector<Json> definitions() {
  return {controllers::definition_of<placement::Location>(),
          controllers::definition_of<placement::Placement>(), placement::mailbox_definition(),
          controllers::definition_of<summary::StatusSummary>()};
}

resource::Checks checks() {
  return {{controllers::type_of<placement::Placement>(), placement::check_placement},
          {controllers::type_of<placement::Mailbox>(), placement::check_mailbox},
          {controllers::type_of<summary::StatusSummary>(), summary::check_summary}};
}

std::unique_ptr<Hub> Hub::start(resource::Client& client, const leader::Leadership& leadership,
                                resource::KindPtr mailbox_kind) {
  return std::make_unique<RunningHub>(client, leadership, std::move(mailbox_kind));
}

}  // namespace keelson::hub
