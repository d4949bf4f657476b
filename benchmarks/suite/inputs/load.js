// A script for k6, which requests URL at RATE a second for SECONDS, and prints figures as JSON.
import http from "k6/http";

export const options = {
  summaryTrendStats: ["p(99)"],
  scenarios: {
    fixed: {
      executor: "constant-arrival-rate",
      rate: Number(__ENV.RATE),
      duration: `${__ENV.SECONDS}s`,
      preAllocatedVUs: 64,
    },
  },
};

export default function () {
  http.get(__ENV.URL);
}

export function handleSummary({ metrics }) {
  const figures = {
    p99_milliseconds: metrics.http_req_duration.values["p(99)"],
    request_count: metrics.http_reqs.values.count,
    error_share: metrics.http_req_failed.values.rate,
  };
  return { stdout: JSON.stringify(figures) };
}
