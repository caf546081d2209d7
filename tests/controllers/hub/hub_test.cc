// A hub and a link in one process, on a store whose reads can be made to fail.
#include <atomic>
#include <future>
#include <mutex>

#include "api/net/http_client.h"
#include "api/net/server.h"
#include "api/resource/kind.h"
#include "controllers/edge/link.h"
#include "controllers/hub/follower.h"
#include "tests/controllers/placement/scene.h"

namespace keelson::placement {
namespace {

using test::eventually;
using Keys = std::vector<std::string>;

class UnreliableClient final : public controllers::ForwardingClient {
 public:
  using ForwardingClient::ForwardingClient;

  resource::Reply<resource::List> list(const resource::Type& type,
                                       const resource::Selection& selection,
                                       const resource::ListOptions& options) override {
    if (type == resource::types::namespaces() && options.limit == 1) ++head_reads;
    if (!is_failing || type != resource::types::config_maps()) {
      return ForwardingClient::list(type, selection, options);
    }
    ++failures;
    return resource::refuse(resource::Reason::unavailable, "the disk is ill");
  }

  std::atomic<bool> is_failing = false;
  std::atomic<int> failures = 0;
  std::atomic<int> head_reads = 0;
};

class HubAndLink : public testing::Test {
 protected:
  HubAndLink() {
    write({make::location("a"), make::name_space("shop"), make::config_map("shop", "m"),
           make::placement_of("all", "shop")});
  }

  void write(const std::vector<Json>& objects) {
    for (const Json& object : objects) must<resource::Written>(client.write(put(object)));
  }

  void start() {
    const auto kinds = resource::compile_kinds(mailbox_definition(), {});
    running =
        hub::Hub::start(client, *leadership, must<std::vector<resource::KindPtr>>(kinds).front());
    endpoint = must(server.listen({.host = "127.0.0.1"}, [this](const net::ExchangePtr& exchange) {
      exchange->request().path() == mailbox_path ? running->stream_mailbox(exchange, "a")
                                                 : running->hear_reports(exchange, "a");
    }));
    dial();
  }

  void dial() {
    link.reset();
    link = must(
        edge::Link::create({.hubs = {endpoint}, .on_contents = [this](const Contents& contents) {
                              const std::lock_guard lock(mutex_);
                              Keys& keys = received_.emplace_back();
                              for (const auto& [key, parcel] : contents.parcels)
                                keys.push_back(key);
                              return Result<>();
                            }}));
    link->start();
  }

  // Every mailbox that the site has been given, once there are this many.
  std::vector<Keys> received(size_t count) {
    std::vector<Keys> all;
    EXPECT_TRUE(eventually([&] {
      const std::lock_guard lock(mutex_);
      return (all = received_).size() >= count;
    }));
    return all;
  }

  const Keys whole{"configmaps/shop/m", "namespaces//shop"};

 private:
  std::mutex mutex_;
  std::vector<Keys> received_;

 protected:
  const std::unique_ptr<controllers::ScratchStore> store = open_hub_store();
  UnreliableClient client{&store->client()};
  const std::unique_ptr<leader::Leadership> leadership = leader::sole_leadership();
  std::unique_ptr<hub::Hub> running;
  net::Loop loop;
  net::Server server{loop};
  net::Endpoint endpoint;
  std::unique_ptr<edge::Link> link;
};

TEST_F(HubAndLink, a_hub_that_has_not_read_all_of_its_store_sends_nothing) {
  client.is_failing = true;
  start();
  ASSERT_TRUE(eventually([&] { return client.failures >= 9; }));
  EXPECT_THAT(received(0), IsEmpty());
  client.is_failing = false;
  EXPECT_THAT(received(1), ElementsAre(whole));
}

TEST_F(HubAndLink, a_failed_read_takes_nothing_from_a_site) {
  start();
  EXPECT_THAT(received(1), ElementsAre(whole));
  client.is_failing = true;
  write({make::widget_definition()});
  ASSERT_TRUE(eventually([&] { return client.failures >= 9; }));
  write({make::config_map("shop", "m", "2")});
  client.is_failing = false;
  EXPECT_THAT(received(2), ElementsAre(whole, whole));
}

TEST_F(HubAndLink, the_middle_of_a_rewind_is_never_sent) {
  start();
  EXPECT_THAT(received(1), ElementsAre(whole));
  const auto http = must(net::HttpClient::create(endpoint));
  const auto sum_on_hub = [&] {
    const net::Response reply = must(http->send(
        {.method = "POST", .target = std::string(reports_path), .body = R"({"first": true})"}));
    return must(parse_message<Receipt>(reply.body)).sum;
  };
  const std::optional<Digest> before = sum_on_hub();
  running->note_rewind();
  must<Json>(client.remove(ref_for(make::placement_of("all", "shop"))));
  // The hub has had a turn once it has read the head for a site that dials.
  const int reads = client.head_reads;
  dial();
  ASSERT_TRUE(eventually([&] { return client.head_reads > reads; }));
  EXPECT_EQ(sum_on_hub(), before);
  write({make::placement_of("again", "shop")});
  running->note_rewind();
  EXPECT_THAT(received(2), ElementsAre(whole, whole));
}

TEST_F(HubAndLink, a_mailbox_that_is_too_large_is_not_sent) {
  Load load{.placement = "p"};
  load.items.assign(max_mailbox_objects + 1, std::make_shared<const Item>());
  const net::Endpoint address =
      must(server.listen({.host = "127.0.0.1"}, [&](const net::ExchangePtr& exchange) {
        std::make_shared<hub::Follower>(exchange, "h", Subscription())
            ->offer(Bundle::of({std::make_shared<const Load>(load)}), std::chrono::seconds(1));
      }));
  const auto stream = must(must(net::HttpClient::create(address))->open({}));
  EXPECT_EQ(must(stream->read_line()), "hub h 1");
  EXPECT_EQ(must(stream->read_line()), "hub h 1");
}

TEST_F(HubAndLink, a_large_object_goes_out_in_small_parts_with_no_heartbeat_inside) {
  // A closed exchange leaves all the pulling to the test.
  std::promise<net::ExchangePtr> asked;
  const net::Endpoint address =
      must(server.listen({.host = "127.0.0.1"}, [&](const net::ExchangePtr& exchange) {
        exchange->on_close([&asked, exchange] { asked.set_value(exchange); });
        exchange->respond(net::text_response(200, ""));
      }));
  must(must(net::HttpClient::create(address))->send({}));
  const auto follower =
      std::make_shared<hub::Follower>(asked.get_future().get(), "h", Subscription());
  Scene scene;
  scene.apply({make::location("a"), make::name_space("shop"), make::placement_of("all", "shop"),
               make::config_map("shop", "m", std::string(100'000, 'x'))});

  Receiver receiver({});
  std::optional<Contents> contents;
  std::chrono::seconds silence{};
  net::Pull state{};
  std::string part;
  while (!contents) {
    follower->offer(scene.site("a").bundle, ++silence);
    part.clear();
    state = follower->pull(part);
    ASSERT_LT(part.size(), 8192);
    contents = must(receiver.take(part));
  }
  EXPECT_EQ(contents->sum, scene.site("a").bundle->sum);
  EXPECT_EQ(state, net::Pull::more);
  part.clear();
  follower->pull(part);
  EXPECT_EQ(part, hub_line("h", silence));
  server.stop();
}

TEST_F(HubAndLink, delivering_a_change_writes_nothing) {
  start();
  received(1);
  link->report({});
  const auto head = [&] { return must(read_head(client)); };
  const auto reason = [&](const Json& object) {
    return member(must<Json>(client.get(ref_for(object), {})), "status", "conditions").dump();
  };
  ASSERT_TRUE(eventually([&] {
    return reason(make::location("a")).find("Online") != std::string::npos &&
           reason(make::placement_of("all", "shop")).find("Delivering") != std::string::npos;
  }));
  const Revision before = head();
  for (size_t change = 1; change <= 5; ++change) {
    write({make::config_map("shop", "m", std::to_string(change + 1))});
    received(change + 1);
  }
  EXPECT_EQ(head().value - before.value, 5);
}

}  // namespace
}  // namespace keelson::placement
