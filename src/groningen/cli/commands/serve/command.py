import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from groningen.cli.options import common, fleet
from groningen.cli.options.common import Texts, option


@common.with_option_groups
def serve(
    names: Annotated[
        Texts,
        typer.Argument(
            metavar="[SERVICE]...",
            help="hypothesizer, generator, executor, extractor, validator, console. Default: all.",
        ),
    ] = None,
    config: Annotated[
        Texts, option("--config", "LOCATOR", "Run a pipeline from this configuration.")
    ] = None,
    config_file_names: Annotated[
        Texts,
        typer.Option(
            "--configFileNames",
            "--configFileName",
            "--f",
            metavar="LOCATOR,...",
            help="The same, as the original Groningen took it.",
        ),
    ] = None,
    listen: Annotated[
        str,
        option("--listen", "HOST:PORT", "For gRPC; 0 is any port. Default: a port on loopback."),
    ] = "",
    port: common.PortOption = None,
    advertise: Annotated[
        str, option("--advertise", "HOST", "The name under which other services reach this one.")
    ] = "",
    driver: Annotated[
        Texts, option("--driver", "NAME", "Allow this driver: command, managed or kubernetes.")
    ] = None,
    folder: Annotated[
        list[Path] | None,
        option("--folder", "DIR", "A folder for its commands and settings files."),
    ] = None,
    namespace: Annotated[
        Texts, option("--namespace", "[CONTEXT/]NAME", "A namespace for its canary pods.")
    ] = None,
    cluster: Annotated[
        Texts, option("--cluster", "NAME", "A cluster that the executor serves. Default: all.")
    ] = None,
    slots: Annotated[
        int,
        typer.Option(min=1, max=64, metavar="N", help="How many unsized trials run at once."),
    ] = 1,
    *,
    host_options: fleet.HostOptions,
    fitness: fleet.FitnessOption = None,
    good_enough: fleet.GoodEnoughOption = None,
    share_threshold: fleet.ShareThresholdOption = None,
    reserve_after: fleet.ReserveAfterOption = None,
    webhook_host: Annotated[
        Texts,
        option("--webhook-host", "HOST[:PORT]", "A host that the console may post webhooks to."),
    ] = None,
    tokens: Annotated[
        Path | None, option("--tokens", "FILE", "Named tokens, with their scopes.")
    ] = None,
    tls_cert: common.CertificateOption = None,
    tls_key: common.KeyOption = None,
    tls_ca: common.AuthorityOption = None,
    mutual_tls: Annotated[
        bool, typer.Option("--mutual-tls", help="Callers need a certificate signed by --tls-ca.")
    ] = False,
    unsafe_no_tls: Annotated[
        bool,
        typer.Option(
            "--unsafe-no-tls",
            help="Allow listening beyond loopback, where tokens travel unencrypted.",
        ),
    ] = False,
    retention: Annotated[
        str,
        typer.Option(
            metavar="TIME", help="How long an ended pipeline keeps more than its verdicts."
        ),
    ] = "30d",
    drain_time: Annotated[
        str, typer.Option(metavar="TIME", help="How long running trials get after SIGTERM.")
    ] = "25s",
    log_format: Annotated[
        Literal["text", "json"], typer.Option(metavar="FORMAT", help="text or json.")
    ] = "text",
    state: common.StateOption = common.DEFAULT_STATE,
    redis: common.RedisOption = None,
) -> None:
    """Run services until stopped. They find each other through Redis.

    The operator's token is GRONINGEN_TOKEN if that is set, else the one in the state folder.
    Webhooks are signed with GRONINGEN_WEBHOOK_SECRET.
    """
    from groningen.cli.commands.serve import run
    from groningen.cli.options.parsing import duration
    from groningen.cli.running.config_loader import ConfigLoader
    from groningen.config.webhooks import SECRET_VARIABLE, WebhookPolicy
    from groningen.host import Hosting
    from groningen.rpc.channels import Tls
    from groningen.rpc.service_context import Isolation, Offer
    from groningen.rpc.services import CONSOLE

    services = run.services_named(names or [])
    tls = Tls(tls_ca, tls_cert, tls_key, mutual_tls)
    # Processes with --redis may share a state folder, and would race for its last port.
    listen = listen or f"127.0.0.1:{0 if redis else run.last_port(state)}"
    host, grpc_port = run.host_and_port(listen, may_leave_host=bool(tls_cert) or unsafe_no_tls)
    locators = [*(config or []), *(e for text in config_file_names or [] for e in text.split(","))]
    is_standalone = not (names or tokens or redis)
    drain = duration("--drain-time", drain_time)
    rdt_schemas = host_options.default_rdt_l3, host_options.default_rdt_mb
    asked = Offer(
        tuple(driver or ()),
        tuple(folder or ()),
        tuple(namespace or ()),
        tuple(cluster or ()),
        slots,
        host_options.offer(),
        Isolation(host_options.allocator, fleet.cores(host_options.cores), *rdt_schemas),
    )
    hosting = Hosting(
        host=host,
        port=grpc_port,
        http_ports=common.http_ports(port) if CONSOLE in services or port is not None else (),
        advertised_host=advertise,
        tokens=run.named_tokens(tokens),
        tls=tls,
        offer=run.checked_offer(services, asked, is_standalone),
        retention=duration("--retention", retention),
        policy=fleet.policy(fitness, good_enough, share_threshold, reserve_after),
        webhooks=WebhookPolicy.parse(webhook_host or [], os.environ.get(SECRET_VARIABLE, "")),
        drain_seconds=drain.total_seconds() if drain else 0,
        serves_itself=any(locators),
    )
    run.run(services, hosting, [ConfigLoader(e) for e in locators if e], state, redis, log_format)
