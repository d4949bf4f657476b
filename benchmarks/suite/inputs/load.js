// A script for k6, which sends requests in turn at a fixed rate, and prints figures as JSON.
import execution from "k6/execution";
import http from "k6/http";

const [requests, rate, seconds] = JSON.parse(__ENV.LOAD);

export const options = {
  summaryTrendStats: ["p(99)"],
  scenarios: {
    fixed: {
      executor: "constant-arrival-rate",
      rate,
      duration: `${seconds}s`,
      // k6 drops requests while all of these wait, but 64 slow ones in 6,000 already show in p99.
      preAllocatedVUs: 64,
    },
  },
};

export default function () {
  const [method, url, body] = requests[execution.scenario.iterationInTest % requests.length];
  http.request(method, url, body || null, { headers: body ? { "Content-Type": "application/json" } : {} });
}

export function handleSummary({ metrics }) {
  const figures = {
    p99_milliseconds: metrics.http_req_duration.values["p(99)"],
    request_count: metrics.http_reqs.values.count,
    error_share: metrics.http_req_failed.values.rate,
  };
  return { stdout: JSON.stringify(figures) };
}
