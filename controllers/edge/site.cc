#include "controllers/edge/site.h"

#include <spdlog/spdlog.h>

#include <mutex>
#include <thread>

#include "api/access/join.h"
#include "controllers/edge/applier.h"
#include "controllers/edge/uplink.h"
#include "controllers/runtime/guarded_call.h"

namespace keelson::edge {
namespace {

using placement::Contents;

constexpr std::chrono::seconds site_retry{2};

bool is_out_of_reach(const Error& error) {
  return error.code == Code::unavailable || error.code == Code::timeout;
}

class FollowingSite final : public Site {
 public:
  FollowingSite(resource::Client& client, Files files, const Path& data_dir, const Options& options)
      : client_(client),
        files_(std::move(files)),
        joining_{data_dir / "edge", resource::Role::site, options.hubs, options.token},
        link_options_{.hub_id = options.accept_hub} {}

  ~FollowingSite() override {
    for (std::jthread* thread : {&joiner_, &worker_}) {
      thread->request_stop();
      if (thread->joinable()) thread->join();
    }
    link_.reset();
  }

  Result<> open() {
    for (const std::string& address : joining_.servers) {
      KEELSON_LET(url, access::server_url(address));
      KEELSON_LET(endpoint, net::Endpoint::parse(url));
      link_options_.hubs.push_back(std::move(endpoint));
    }
    KEELSON_TRY(files_.make_directories(joining_.directory));
    KEELSON_TRY(recall());
    Result<> linked = link();
    if (!linked && !is_out_of_reach(linked.error())) return linked;
    if (!linked)
      joiner_ = std::jthread([this](const std::stop_token& stop) { keep_joining(stop); });
    worker_ = std::jthread([this](const std::stop_token& stop) { keep_working(stop); });
    return {};
  }

 private:
  [[nodiscard]] Path mailbox_file() const { return joining_.directory / "mailbox"; }

  // The copies themselves say which hub is theirs, should the file be lost.
  Result<> recall() {
    const Result<Contents> saved = files_.read(mailbox_file()).and_then(Contents::parse);
    if (saved) {
      applier_.want(*saved, Applier::Source::disk);
      link_options_.held = *saved;
      saved_ = {saved->hub, saved->sum};
      standing_.hub_id = saved->hub;
    } else {
      if (saved.error().code != Code::not_found) {
        spdlog::warn("edge: drift is not corrected until the hub answers, since {} is unusable: {}",
                     mailbox_file().string(), saved.error().message);
      }
      KEELSON_LET(hub, hub_of_copies(client_));
      standing_.hub_id = std::move(hub);
    }
    if (link_options_.hub_id.empty()) link_options_.hub_id = standing_.hub_id;
    return {};
  }

  Result<> link() {
    KEELSON_LET(credential, access::join(joining_));
    LinkOptions options = link_options_;
    options.ca_pem = credential.ca_pem;
    options.token = credential.secret;
    options.on_contents = [this](const Contents& contents) { return receive(contents); };
    options.on_trouble = [this](const std::optional<Trouble>& trouble) { note(trouble); };
    KEELSON_LET(link, Link::create(std::move(options)));
    link_options_.held = {};
    const std::lock_guard lock(mutex_);
    standing_.location = credential.subject;
    link_ = std::move(link);
    link_->start();
    alarm_.ring();
    return {};
  }

  void keep_joining(const std::stop_token& stop) {
    placement::Alarm pause;
    while (pause.wait(stop, placement::Steady::now() + site_retry)) {
      const Result<> linked = link();
      if (linked) return;
      note(Trouble{"NotJoined", linked.error().message});
      if (!is_out_of_reach(linked.error())) return;
    }
  }

  // Saved first, so that a restart cannot put back an older state than the one that was applied.
  Result<> receive(const Contents& contents) {
    const std::pair version(contents.hub, contents.sum);
    if (saved_ != version) KEELSON_TRY(files_.replace(mailbox_file(), contents.text()));
    saved_ = version;
    const std::lock_guard lock(mutex_);
    arrived_ = contents;
    standing_.hub_id = contents.hub;
    alarm_.ring();
    return {};
  }

  void note(const std::optional<Trouble>& trouble) {
    const std::lock_guard lock(mutex_);
    if (std::exchange(standing_.trouble, trouble) == trouble) return;
    trouble ? spdlog::warn("edge: {}", trouble->message)
            : spdlog::info("edge: following the hub as {}", standing_.location);
    alarm_.ring();
  }

  void keep_working(const std::stop_token& stop) {
    std::string last_failure;
    for (placement::Instant next; alarm_.wait(stop, next);) {
      const Result<> worked = controllers::guarded_call([this] { return work(); });
      next = worked ? applier_.next_work() : placement::Steady::now() + site_retry;
      const std::string failure = worked ? "" : worked.error().message;
      if (std::exchange(last_failure, failure) != failure && !worked) {
        spdlog::warn("edge: cannot keep the store as the mailbox says, and will try again: {}",
                     failure);
      }
    }
  }

  Result<> work() {
    std::unique_lock lock(mutex_);
    std::optional<Contents> arrived = std::exchange(arrived_, std::nullopt);
    const Standing standing = standing_;
    Link* const link = link_.get();
    lock.unlock();

    if (arrived) applier_.want(std::move(*arrived), Applier::Source::hub);
    auto worked = applier_.work();
    const auto& all = applier_.reports();
    if (!worked) {
      // The link goes on beating, so the hub would take the last reports for the present ones.
      if (link != nullptr && std::exchange(has_reported_, false)) {
        link->report(ReportChanges(all.begin(), all.end()));
      }
      return fail(worked.error());
    }
    if (std::optional<ReportChanges>& changes = *worked; link != nullptr && changes) {
      if (!std::exchange(has_reported_, true)) changes->insert(all.begin(), all.end());
      link->report(std::move(*changes));
    }
    return store_uplink(client_, standing, all);
  }

  resource::Client& client_;
  const Files files_;
  const access::JoinOptions joining_;
  LinkOptions link_options_;
  std::pair<std::string, placement::Digest> saved_;  // The hub and sum in the file.
  placement::Alarm alarm_;

  // The worker's own.
  Applier applier_{client_, [this] { alarm_.ring(); }};
  bool has_reported_ = false;

  std::mutex mutex_;  // Guards the next three members.
  std::optional<Contents> arrived_;
  Standing standing_{.trouble = Trouble{"Offline", "the hub has not answered yet"}};
  std::unique_ptr<Link> link_;

  std::jthread joiner_;
  std::jthread worker_;
};

}  // namespace

Result<std::unique_ptr<Site>> Site::start(resource::Client& client, const Files& files,
                                          const Path& data_dir, const Options& options) {
  auto site = std::make_unique<FollowingSite>(client, files, data_dir, options);
  KEELSON_TRY(site->open());
  return site;
}

}  // namespace keelson::edge
