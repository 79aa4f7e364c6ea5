//! gRPC calls on behalf of one session.

use std::time::Duration;

use prost::Message;
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::metadata::MetadataMap;
use tonic::transport::Channel;
use tonic::{Request, Streaming};
use tonic_prost::ProstCodec;
use uuid::Uuid;

use super::Server;
use super::errors::{translate, with_causes};
use super::messages::{self, Response, User};
use crate::model::{Error, ErrorKind, Result};

const FAREWELL_TIMEOUT: Duration = Duration::from_secs(10);

macro_rules! method {
    ($name:literal) => {
        tonic::codegen::http::uri::PathAndQuery::from_static(concat!(
            "/spark.connect.SparkConnectService/",
            $name
        ))
    };
}
pub(super) use method;

pub(super) struct Link {
    pub server: Server,
    pub session: String,
    pub user: User,
    channel: Channel,
    headers: MetadataMap,
}

impl Link {
    pub(super) async fn open(server: &Server) -> Result<Self> {
        Ok(Self {
            headers: server.headers()?,
            channel: server.channel().await?,
            session: Uuid::new_v4().to_string(),
            user: User {
                id: server.user.clone(),
            },
            server: server.clone(),
        })
    }

    async fn prepare<M>(&self, message: M) -> Result<(Grpc<Channel>, Request<M>)> {
        let mut grpc = Grpc::new(self.channel.clone()).max_decoding_message_size(i32::MAX as usize);
        (grpc.ready().await)
            .map_err(|error| Error::new(ErrorKind::Connection, with_causes(&error)))?;
        let mut request = Request::new(message);
        *request.metadata_mut() = self.headers.clone();
        Ok((grpc, request))
    }

    pub(super) async fn call<R>(
        &self,
        method: PathAndQuery,
        message: impl Message + 'static,
    ) -> Result<R>
    where
        R: Message + Default + 'static,
    {
        let (mut grpc, request) = self.prepare(message).await?;
        let response = grpc.unary(request, method, ProstCodec::default()).await;
        (response.map(tonic::Response::into_inner)).map_err(|it| translate(&it))
    }

    pub(super) async fn stream(
        &self,
        method: PathAndQuery,
        message: impl Message + 'static,
    ) -> Result<Streaming<Response>> {
        let (mut grpc, request) = self.prepare(message).await?;
        let response = (grpc.server_streaming(request, method, ProstCodec::default())).await;
        (response.map(tonic::Response::into_inner)).map_err(|it| translate(&it))
    }

    /// Tidies up. If that fails, the server does so itself in time.
    pub(super) async fn tell(&self, method: PathAndQuery, message: impl Message + 'static) {
        let call = self.call::<()>(method, message);
        if let Ok(Err(error)) = tokio::time::timeout(FAREWELL_TIMEOUT, call).await {
            let error = self.server.scrubber.scrub_error(error);
            tracing::debug!(%error, "Spark is left to tidy up by itself");
        }
    }

    pub(super) async fn interrupt(&self) {
        let interrupt = messages::Interrupt {
            session: self.session.clone(),
            user: self.user.clone(),
            scope: messages::Interrupt::WHOLE_SESSION,
        };
        self.tell(method!("Interrupt"), interrupt).await;
    }

    pub(super) async fn release(&self) {
        let release = messages::ReleaseSession {
            session: self.session.clone(),
            user: self.user.clone(),
        };
        self.tell(method!("ReleaseSession"), release).await;
    }
}
