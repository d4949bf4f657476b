# Keeps a batch job tuned: `groningen watch create examples/watch.yaml`.
id: reports
artifacts: [/srv/reports/reports.jar]
schedule: "30 2 * * Mon-Fri"
retune_schedule: "0 3 1 */3 *"
time_zone: Europe/Amsterdam
budget: {max_trial_count: 600, period: 7d}
pipeline:
  command:
    args: [java, -jar, reports.jar, daily]
    working_directory: /srv/reports
  scoring: {goal: footprint}
  budget: {max_trial_count: 80}
  # This needs `serve --webhook-host ci.example.com`.
  # webhooks:
  #   - {url: "https://ci.example.com/groningen", topics: [recommendation, regression, failure]}
