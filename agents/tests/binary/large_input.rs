//! The largest bodies, under a cap on memory.

use futures_util::stream;

use crate::support::*;

const MEGABYTE: usize = 1_000_000;

#[tokio::test]
async fn a_body_just_past_a_large_limit_is_refused_and_a_huge_one_is_not_held() {
    let site = Site::new("");
    let server = site.serve_with_ulimit("-d 800000").await;
    let send = async |path: &str, megabytes: usize, more: usize| {
        let chunks = std::iter::repeat_n(MEGABYTE, megabytes)
            .chain([more])
            .map(|size| Ok::<_, std::io::Error>(vec![b' '; size]));
        let request = server.post(path, &().into());
        request
            .body(reqwest::Body::wrap_stream(stream::iter(chunks)))
            .send()
            .await
            .map(|answer| answer.status().as_u16())
    };

    for (path, megabytes) in
        [("/v1/chat/completions", 40), ("/v1/agents/health-chat/ui-chat", 40), ("/v1/imports", 256)]
    {
        assert_eq!(send(path, megabytes, 1).await.unwrap(), 413, "{path}");
    }
    assert_eq!(send("/v1/chat/completions", 40, 0).await.unwrap(), 400);
    // The server may hang up before all is sent.
    assert!(send("/v1/agents/health-chat/chat", 2000, 0).await.ok().is_none_or(|status| status == 413));
    assert_eq!(server.status_of("/readyz").await, 200);
}
